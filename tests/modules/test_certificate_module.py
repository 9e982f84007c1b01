import json
import ssl
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

# curl's status for a server that it cannot verify.
NOT_VERIFIED = 60


def task(arguments, expected, **keywords):
    return {"keelson.k8s.certificate": arguments, "register": "r", "failed_when": f"not ({expected})", **keywords}


@contextmanager
def serving(certificate):
    """Yields a function that asks the server by a name with curl, and returns curl's status."""
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, certificate.with_suffix(".key"))
    with HTTPServer(("127.0.0.1", 0), BaseHTTPRequestHandler) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)

        def curl(name, trusted):
            route = ("--noproxy", "*", "--connect-to", f"::127.0.0.1:{server.server_port}", "--max-time", "30")
            return subprocess.run(
                ["curl", *route, "--cacert", trusted, f"https://{name}/"], capture_output=True
            ).returncode

        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield curl
        finally:
            server.shutdown()


def test_curl_accepts_what_is_made_from_a_common_name_alone_and_with_community_cryptos_words(play, tmp_path):
    root, middle, issuing, named, alone, listed = (
        tmp_path / f"{name}.crt" for name in ("root", "middle", "issuing", "named", "alone", "listed")
    )
    wanted = {
        root: {"kind": "ca", "common_name": "root"},
        middle: {"kind": "ca", "common_name": "middle", "ca_path": str(root)},
        issuing: {"kind": "ca", "common_name": "issuing", "ca_path": str(middle)},
        named: {"common_name": "Wiki.test", "ca_path": str(issuing), "mode": "0444", "key_mode": "g+r"},
        alone: {"common_name": "192.0.2.7", "self_signed": True, "mode": 0o640},
        listed: {"common_name": "c.test", "ownca_path": str(root), "subject_alt_name": "DNS:a.test,IP:192.0.2.8"},
    }
    wanted = {path: {"path": str(path), **arguments} for path, arguments in wanted.items()}
    output = play(
        [
            *(task(each, "r.changed") for each in wanted.values()),
            *(task(wanted[each], "r is succeeded and r.reasons == []") for each in (issuing, named, alone)),
            task({**wanted[named], "mode": 644}, "'mode is 644. Give octal digits in quotes' in r.msg"),
            task({**wanted[named], "usages": ["client"]}, "r.certificate.sans == []", check_mode=True),
            task({**wanted[named], "usages": ["server"], "common_name": "Our wiki"}, "r.changed", check_mode=True),
        ]
    )
    assert "its common_name is no host name" in output
    files = [each for path in (named, alone) for each in (path, path.with_suffix(".key"))]
    assert [each.stat().st_mode & 0o777 for each in files] == [0o444, 0o640, 0o640, 0o600]
    with serving(named) as curl:
        assert [curl("wiki.test", root), curl("other.test", root)] == [0, NOT_VERIFIED]
    with serving(alone) as curl:
        assert [curl("192.0.2.7", alone), curl("192.0.2.7", root)] == [0, NOT_VERIFIED]
    with serving(listed) as curl:
        assert [curl(name, root) for name in ("a.test", "192.0.2.8", "c.test")] == [0, 0, NOT_VERIFIED]


def test_check_apply_repeat_and_no_key_in_the_output(play, tmp_path):
    pki = tmp_path / "pki"
    ca = {"kind": "ca", "path": f"{pki}/ca.crt", "common_name": "ca"}
    leaf = {"path": f"{pki}/a.crt", "common_name": "a", "ca_path": ca["path"], "sans": ["a.test"], "lifetime": "10m"}
    config = {**leaf, "kind": "kubeconfig", "path": f"{pki}/a.conf", "server": "https://127.0.0.1:6443"}

    output = play(
        [
            task(leaf, f"r.changed and '{pki}' is not exists", check_mode=True),
            *(task(each, "r.changed and r.reasons == ['the file is missing']") for each in (ca, leaf, config)),
            task(config, "not r.changed and r.reasons == []"),
            task({**leaf, "sans": ["b.test"]}, "r.changed and r.certificate.sans == ['b.test']"),
            task({**leaf, "lifetime": "soon"}, "'is not a duration' in r.msg"),
        ]
    )
    assert '-        "a.test"' in output and '+        "b.test"' in output
    embedded = json.loads((pki / "a.conf").read_text())["users"][0]["user"]["client-key-data"]
    for secret in (embedded, *(key.read_text().splitlines()[2] for key in pki.glob("*.key"))):
        assert secret not in output
