"""Downloads from a server that is slow, busy or breaks off. Pauses pass on a clock of the test's."""

import hashlib
import socket
import ssl
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest

from ansible_collections.keelson.k8s.plugins.module_utils import download, proxy
from ansible_collections.keelson.k8s.plugins.module_utils.errors import Failure
from ansible_collections.keelson.k8s.plugins.module_utils.host.part import Download
from ansible_collections.keelson.k8s.plugins.plugin_utils.bundle import cache

CONTENT = bytes(range(256)) * 40
DIGEST = hashlib.sha256(CONTENT).hexdigest()


@pytest.fixture
def clock(monkeypatch):
    pauses = []
    monkeypatch.setattr(download, "time", SimpleNamespace(sleep=pauses.append, monotonic=lambda: sum(pauses)))
    return pauses


@pytest.fixture
def mirror(clock, monkeypatch):
    """Gives the `answers` in turn, and the last for good. `asked` has the headers of each request."""
    monkeypatch.setattr(proxy, "_ordered", {"no_proxy": "*"})
    found = SimpleNamespace(answers=[], asked=[])

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            found.asked.append(self.headers)
            found.answers[min(len(found.asked), len(found.answers)) - 1](self)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        found.url = f"http://127.0.0.1:{server.server_port}/file"
        yield found
        server.shutdown()


def answer(status, headers=None, body=b""):
    def send(handler):
        handler.send_response_only(status)
        for name, value in (headers or {}).items():
            handler.send_header(name, str(value))
        handler.end_headers()
        handler.wfile.write(body)

    return send


def piece(most=None, ranges=True):
    def send(handler):
        start = int(handler.headers.get("Range", "bytes=0-")[6:].partition("-")[0]) if ranges else 0
        part = {"Content-Range": f"bytes {start}-{len(CONTENT) - 1}/{len(CONTENT)}"} if start else {}
        answer(206 if start else 200, {"Content-Length": len(CONTENT) - start, **part}, CONTENT[start:][:most])(handler)

    return send


@pytest.mark.parametrize(
    ("headers", "pause"),
    [
        ({"Retry-After": 5}, 5),
        ({"Retry-After": 300}, 300),
        ({"Retry-After": "Thu, 01 Jan 2026 00:00:42 GMT", "Date": "Thu, 01 Jan 2026 00:00:00 GMT"}, 42),
        ({"Retry-After": "soon"}, pytest.approx(0.4, abs=0.2)),
    ],
)
def test_a_busy_server_gets_the_pause_that_it_asks_for(mirror, clock, headers, pause):
    mirror.answers = [answer(429, headers), piece()]
    assert download.read(mirror.url, DIGEST) == CONTENT and clock == [pause]
    assert mirror.asked[0]["User-Agent"] == "keelson.k8s"


def test_a_server_that_stays_away_is_tried_ever_more_seldom_for_two_minutes(mirror, clock):
    mirror.answers = [answer(503)]
    with pytest.raises(Failure, match=r"HTTP Error 503.* Tried for 1[2-5]\d s without progress\."):
        download.read(mirror.url)
    assert len(mirror.asked) < 16 and clock[0] < 1 < 10 < clock[-1]


@pytest.mark.parametrize(
    ("refusal", "words"), [(answer(404), "404"), (answer(429, {"Retry-After": 7200}), "a pause of 7200 s")]
)
def test_what_no_wait_mends_ends_at_once(mirror, clock, refusal, words):
    mirror.answers = [refusal]
    with pytest.raises(Failure, match=words):
        download.read(mirror.url)
    assert not clock


def test_a_missing_file_is_not_waited_for_and_a_closed_port_only_briefly(clock, tmp_path):
    assert "No such file" in download.obstacle((tmp_path / "none").as_uri()) and not clock
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        assert "refused" in download.obstacle(f"http://127.0.0.1:{closed.getsockname()[1]}/")
    assert 3 <= sum(clock) < 15


def test_a_name_that_does_not_resolve_for_a_minute_is_waited_for(mirror, clock, monkeypatch):
    def resolve(*arguments, real=socket.getaddrinfo):
        if sum(clock) < 60:
            raise socket.gaierror(socket.EAI_AGAIN, "Temporary failure in name resolution")
        return real(*arguments)

    monkeypatch.setattr(socket, "getaddrinfo", resolve)
    mirror.answers = [piece()]
    assert download.obstacle(mirror.url) == "" and sum(clock) >= 60


def test_a_busy_server_is_no_obstacle(mirror):
    mirror.answers = [answer(429)]
    assert download.obstacle(mirror.url) == "" and len(mirror.asked) == 1


def test_a_download_that_gets_on_has_no_deadline_and_takes_up_where_it_broke_off(mirror, clock):
    mirror.answers = [answer(429, {"Retry-After": 100}), piece(256)] * 40
    assert download.read(mirror.url, DIGEST) == CONTENT and sum(clock) > 4000
    assert mirror.asked[-1]["Range"] == f"bytes={39 * 256}-"


@pytest.mark.parametrize(
    ("rest", "digest"), [([piece(ranges=False)], DIGEST), ([answer(416), piece()], DIGEST), ([piece()], None)]
)
def test_it_begins_again_without_ranges_or_without_a_checksum(mirror, rest, digest):
    mirror.answers = [piece(1000), *rest]
    assert download.read(mirror.url, digest) == CONTENT
    assert ("Range" in mirror.asked[1]) == bool(digest)


def test_one_that_always_breaks_off_at_the_same_place_ends_with_what_it_saw(mirror):
    mirror.answers = [piece(1000, ranges=False)]
    with pytest.raises(Failure, match=r"ended after 1000 of 10240 bytes\. Tried for \d+ s without progress"):
        download.read(mirror.url, DIGEST)


def test_one_that_falls_silent_ends_with_what_it_saw(mirror, monkeypatch):
    monkeypatch.setattr(download, "SILENCE_SECONDS", 0.2)
    monkeypatch.setattr(download, "PATIENCE_SECONDS", 0)
    mirror.answers = [lambda handler: (piece(1000)(handler), handler.rfile.read())]
    with pytest.raises(Failure, match="timed out"):
        download.read(mirror.url, DIGEST)


def test_plain_http_follows_308_and_reads_no_ca(mirror, monkeypatch):
    monkeypatch.delattr(ssl.SSLContext, "load_default_certs")
    proxy._context.cache_clear()
    mirror.answers = [answer(308, {"Location": "/elsewhere"}), piece()]
    assert download.read(mirror.url) == CONTENT


@pytest.mark.parametrize(
    ("complaint", "seconds"),
    [("response status code 429: toomanyrequests", 120), ("unexpected EOF", 120), ("status code 404: not found", 0)],
)
def test_a_program_that_pulls_is_started_again_only_for_what_may_pass(clock, complaint, seconds):
    def pull():
        raise Failure(complaint)

    with pytest.raises(Failure, match=complaint):
        download.by_program("a chart", pull)
    assert sum(clock) == seconds


def test_a_knock_asks_for_one_byte(mirror):
    mirror.answers = [piece()]
    assert download.obstacle(mirror.url) == "" and mirror.asked[0]["Range"] == "bytes=0-0"


@pytest.fixture
def fetch(mirror, tmp_path, monkeypatch):
    """From the controller's cache."""
    monkeypatch.setattr(cache.constants, "DEFAULT_LOCAL_TMP", str(tmp_path))
    mirror.warnings = []

    def fetch(name, sha256=DIGEST):
        wanted = Download(mirror.url, f"https://example.com/{name}", sha256, f"{mirror.url}.sha256", "", [name], False)
        return cache.fetch(wanted, mirror.warnings.extend)

    return fetch


def test_hosts_that_ask_at_once_share_one_download_and_its_published_digest(mirror, fetch):
    mirror.answers = [answer(200, body=DIGEST.encode()), piece()]
    with ThreadPoolExecutor(8) as pool:
        (entry,) = set(pool.map(lambda _: fetch("kubelet", sha256=""), range(8)))
    assert (Path(entry.path).read_bytes(), entry.sha256, len(mirror.asked)) == (CONTENT, DIGEST, 2)


@pytest.mark.parametrize("trouble", [answer(403), answer(200, body=b"another file")], ids=["refused", "wrong"])
def test_after_one_failure_the_controller_hands_out_only_what_it_has(mirror, fetch, trouble):
    mirror.answers = [piece(), trouble]
    had = fetch("runc")
    assert [fetch(name) for name in ("kubelet", "kubelet", "kubectl", "runc")] == [None, None, None, had]
    assert len(mirror.asked) == 2 and len(mirror.warnings) == 1
