"""The clients that measure downtime count each failure, and forgive only what no installer can prevent."""

import http.client
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from tests.cluster.traffic import Traffic
from tests.cluster.traffic_clients import Clients

HANG_UP = None
SHUTTING_DOWN = "503"
LEADER_CHANGED = "500"
CUT_OFF = "500 rpc error: code = Unknown desc = malformed header: missing HTTP content-type"


@pytest.fixture
def answering():
    """Clients of a server that gives these statuses in turn."""
    script = []

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_GET(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status = script.pop(0)
            self.close_connection = status is HANG_UP
            if status:
                self.send_response(int(status))
                if status == SHUTTING_DOWN:
                    self.send_header("Retry-After", "1")
                body = b'{"message":"etcdserver: leader changed"}' if status == LEADER_CHANGED else b""
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

        do_PATCH = do_GET

    def connect():
        return http.client.HTTPConnection(*server.server_address, timeout=10)

    def clients(*statuses):
        script.extend(statuses)
        return Clients(connect, connect, ["/ledger"])

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield clients
        server.shutdown()
    assert not script


def kinds(clients):
    return [kind for kind, _ in clients.failures]


def test_a_write_is_retried_once(answering):
    clients = answering(200, HANG_UP, 200, 500, 429)
    for number in range(3):
        clients.write(number)
    assert clients.acknowledged == [0, 1]
    assert kinds(clients) == ["write", "write", "retry"]
    assert "429" in clients.failures[-1][1]


def test_a_read_is_sent_again_only_if_a_kept_connection_was_closed(answering):
    clients = answering(HANG_UP, 200, HANG_UP, 200, 503)
    for number in range(4):
        clients.read(number)
    assert (clients.reads, clients.reader.resent, kinds(clients)) == (4, 1, ["read", "read"])


def test_a_read_is_sent_again_once_if_the_server_of_a_kept_connection_shuts_down(answering):
    clients = answering(200, SHUTTING_DOWN, 200, SHUTTING_DOWN, SHUTTING_DOWN, SHUTTING_DOWN)
    for number in range(4):
        clients.read(number)
    assert (clients.reader.resent, kinds(clients)) == (2, ["read", "read"])


def test_a_read_that_meets_a_change_of_etcds_leader_is_counted_and_sent_once_more(answering):
    clients = answering(LEADER_CHANGED, 200, LEADER_CHANGED, LEADER_CHANGED, 500)
    for number in range(3):
        clients.read(number)
    assert (clients.reader.leader_changes, kinds(clients)) == (2, ["read", "read"])


def after(*failures):
    traffic = Traffic(SimpleNamespace(get=lambda *_: {"items": []}))
    traffic._count({**Clients(str, str, []).report(), "failures": failures})
    return traffic


def test_each_old_member_may_cut_off_one_read_and_nothing_else():
    read = ("read", CUT_OFF)
    after(read, read).assert_unharmed(old_members=2)
    for old_members, *failures in [(0, read), (1, read, read), (1, ("read", "500 other")), (1, ("retry", CUT_OFF))]:
        with pytest.raises(AssertionError):
            after(*failures).assert_unharmed(old_members)


def test_a_call_is_not_retried(answering):
    clients = answering(503, HANG_UP, 200)
    for number in range(3):
        clients.call(number)
    assert (clients.calls, kinds(clients)) == (3, ["call", "call"])
