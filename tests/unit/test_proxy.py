"""Downloads through a proxy that opens TLS with a CA of its own."""

import socket
import ssl
import threading
from contextlib import suppress

import pytest
from cryptography import x509

from ansible_collections.keelson.k8s.plugins.module_utils import download, proxy
from ansible_collections.keelson.k8s.plugins.module_utils.errors import Failure
from tests.authorities import Issued


@pytest.fixture
def intercepting(tmp_path, monkeypatch):
    """Answers every CONNECT itself. Yields its variables, and the path of its CA."""
    monkeypatch.setattr(proxy, "_ordered", None)
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    authority = Issued("CN=Proxy")
    names = x509.SubjectAlternativeName([x509.DNSName("files.test")])
    forged = Issued("CN=files.test", authority, ca=False, extensions=[names])
    (tmp_path / "ca.pem").write_text(authority.pem)
    (tmp_path / "forged.pem").write_text(forged.pem + forged.key_pem)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "forged.pem")

    def serve(listener):
        while listener.fileno() >= 0:
            with suppress(OSError), listener.accept()[0] as client:
                asked = client.recv(4096).split(b" HTTP")[0]
                client.sendall(b"HTTP/1.0 200 OK\r\n\r\n")
                with context.wrap_socket(client, server_side=True) as opened:
                    opened.recv(4096)
                    opened.sendall(b"HTTP/1.0 200 OK\r\n\r\n" + asked)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, args=(listener,), daemon=True).start()
        yield {"https_proxy": f"http://127.0.0.1:{listener.getsockname()[1]}", "no_proxy": ""}, str(tmp_path / "ca.pem")


def test_a_proxy_that_opens_tls_is_trusted_only_with_its_ca_and_timers_find_it(intercepting, tmp_path, monkeypatch):
    variables, ca = intercepting
    monkeypatch.setattr(proxy, "PATH", str(tmp_path / "proxy.env"))
    (tmp_path / "proxy.env").write_text(proxy.dumps({**variables, proxy.CA: ca}))
    assert download.read("https://files.test/a") == b"CONNECT files.test:443"
    proxy.use(variables)
    with pytest.raises(Failure, match="CERTIFICATE_VERIFY_FAILED"):
        download.read("https://files.test/a")


@pytest.mark.parametrize(
    ("host", "no_proxy", "exempt"),
    [
        ("10.233.0.3", "localhost,10.233.0.0/18", True),
        ("10.233.64.3", "10.233.0.0/18,::1", False),
        ("fd00::1", "10.0.0.0/8,fd00::/64", True),
        ("a.example.com", ".example.com", True),
        ("example.com", "*.example.com", True),
        ("badexample.com", "example.com", False),
        ("example.com", "", False),
        ("example.com", "*", True),
    ],
)
def test_what_is_reached_directly(host, no_proxy, exempt):
    assert proxy.is_exempt(host, no_proxy) is exempt
