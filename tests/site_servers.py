"""A company's servers, with a login and a CA of their own: Debian's nginx for files, and its registry."""

import ipaddress
import json

from cryptography import x509

from lab import debian
from tests.authorities import Issued

USER, PASSWORD = "puller", 'p@ss "word'
BCRYPT = "$2b$04$.auEteyPGv41j288m9GPHeMwIgGkIlrscYHTfG89WwfxfzUQmn82y"


def certify(directory, *addresses):
    """Writes the servers' key and certificate, and returns their CA."""
    authority = Issued("CN=Company")
    names = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address(each)) for each in addresses])
    own = Issued("CN=server", authority, ca=False, extensions=[names])
    (directory / "tls.crt").write_text(own.pem)
    (directory / "tls.key").write_text(own.key_pem)
    return authority.pem


def registry(directory, address, storage):
    """The command that starts it."""
    (directory / "registry-logins").write_text(f"{USER}:{BCRYPT}\n")
    config = {
        "version": "0.1",
        "storage": {"filesystem": {"rootdirectory": str(storage)}},
        "http": {"addr": address, "tls": {"certificate": f"{directory}/tls.crt", "key": f"{directory}/tls.key"}},
        "auth": {"htpasswd": {"realm": "private", "path": f"{directory}/registry-logins"}},
    }
    (directory / "registry.json").write_text(json.dumps(config))
    return debian.stable() / "usr/bin/docker-registry", "serve", directory / "registry.json"


def nginx(directory, private, public=None):
    """The command that starts it. Each server is an address and its directives, and a private one wants the login.

    access.log has a line for each request: the server, the path, the status, and the user or a dash.
    """
    (directory / "nginx-logins").write_text(f"{USER}:{{PLAIN}}{PASSWORD}\n")
    login = "auth_basic private; auth_basic_user_file nginx-logins;"
    blocks = [f"server {{ listen {address} ssl; {login} {rest} }}" for address, rest in private.items()]
    blocks += [f"server {{ listen {address} ssl; {rest} }}" for address, rest in (public or {}).items()]
    scratch = " ".join(f"{name}_temp_path {name};" for name in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (directory / "nginx.conf").write_text(
        "daemon off; master_process off; user root; pid nginx.pid; error_log stderr; events {}\n"
        f"http {{ ssl_certificate tls.crt; ssl_certificate_key tls.key; {scratch}\n"
        "log_format short '$server_addr:$server_port $uri $status $remote_user'; access_log access.log short;\n"
        + "\n".join(blocks)
        + "}\n"
    )
    return debian.unpacked(debian.STABLE, "nginx") / "usr/sbin/nginx", "-p", directory, "-c", "nginx.conf"
