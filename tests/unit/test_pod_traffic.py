"""The last check of the pod network. Addresses of the loopback stand for pods, and one of them answers."""

import socket
import threading
from socketserver import DatagramRequestHandler, UDPServer
from types import SimpleNamespace

import pytest

from ansible_collections.keelson.k8s.plugins.module_utils.errors import Failure
from ansible_collections.keelson.k8s.plugins.module_utils.kube import traffic

ANSWERS, SILENT = "127.0.0.1", "127.0.0.2"


@pytest.fixture
def check(monkeypatch):
    def run(places, nodes=("cp1", "w1", "w2"), policies=()):
        ready = [{"type": "Ready", "status": "True"}]
        pods = [
            {"metadata": {}, "spec": {"nodeName": node}, "status": {"podIP": address, "conditions": ready}}
            for node, address in places.items()
        ]
        api = SimpleNamespace(items=lambda path: list(policies) if path == traffic.POLICIES else pods)
        traffic.await_pods(api, "cp1", nodes, "kubernetes.default", 0)

    with UDPServer((ANSWERS, 0), DatagramRequestHandler) as server, socket.socket(type=socket.SOCK_DGRAM) as silent:
        silent.bind((SILENT, server.server_address[1]))
        monkeypatch.setattr(traffic, "PORT", server.server_address[1])
        monkeypatch.setattr(traffic, "_patience", lambda: iter([1]))
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield run
        server.shutdown()


def test_only_silence_on_another_node_of_the_run_that_no_policy_explains_is_a_failure(check):
    check({"cp1": SILENT, "w1": ANSWERS, "outside-the-limit": SILENT})
    check({"w2": SILENT}, policies=[{}])
    with pytest.raises(Failure, match=f"no answer from CoreDNS at {SILENT} on w2: timed out. Let"):
        check({"w1": ANSWERS, "w2": SILENT})
