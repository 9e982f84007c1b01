"""The Corefile, read by the oldest CoreDNS that is supported. Only its listening addresses are changed."""

import socket
import struct
import subprocess
from contextlib import contextmanager

import pytest

from ansible_collections.keelson.k8s.plugins.module_utils.waiting import NotYet, wait_for
from ansible_collections.keelson.k8s.plugins.plugin_utils.addons.coredns.addon import CoreDns
from lab import conda
from tests.modules.apiserver import free_ports
from tests.unit.addon_clusters import cluster


def resolve(port, name):
    """The address in the answer, or None."""
    question = b"".join(bytes([len(label)]) + label.encode() for label in name.split(".")) + b"\0\0\1\0\1"
    with socket.socket(type=socket.SOCK_DGRAM) as connection:
        connection.settimeout(5)
        connection.connect(("127.0.0.1", port))
        try:
            connection.send(struct.pack("!6H", 1, 0x100, 1, 0, 0, 0) + question)
            answer = connection.recv(512)
        except OSError as error:
            raise NotYet(str(error)) from None
    return socket.inet_ntoa(answer[-4:]) if answer[7] else None


@contextmanager
def coredns(path, corefile, port, known_name):
    def up():
        # It answers before it has read the cluster's Services.
        if not resolve(port, known_name):
            raise NotYet(f"no address for {known_name}")

    path.write_text(corefile)
    with subprocess.Popen([conda.utilities() / "coredns", "-conf", path]) as process:
        try:
            wait_for("CoreDNS", up, 60)
            yield
        finally:
            process.kill()


@pytest.fixture
def ports():
    """Drawn together, so that no two are the same."""
    return free_ports(6)


@pytest.fixture
def serve(apiserver, ports, tmp_path):
    def start(**settings):
        port, health, ready, metrics = ports[:4]
        corefile = CoreDns(cluster(coredns_version="1.8.4", **settings)).corefile()
        for old, new in {
            ":53 {": f":{port} {{\n    bind 127.0.0.1",
            ":9153": f"127.0.0.1:{metrics}",
            "health {": f"health 127.0.0.1:{health} {{",
            "ready\n": f"ready 127.0.0.1:{ready}\n",
            "pods insecure": f"pods insecure\n        kubeconfig {apiserver.kubeconfig}",
        }.items():
            corefile = corefile.replace(old, new)
        return port, coredns(tmp_path / "Corefile", corefile, port, "kubernetes.default.svc.cluster.local")

    return start


def test_cluster_names_upstreams_stub_zones_and_hosts(serve, ports, tmp_path):
    outside, stub = ports[4:]
    others = "".join(
        f".:{port} {{\nbind 127.0.0.1\nhosts /dev/null {{\n{address} a.example.test a.corp.test\n}}\n}}\n"
        for port, address in ((outside, "192.0.2.1"), (stub, "192.0.2.2"))
    )
    port, ours = serve(
        upstream_dns_servers=[f"127.0.0.1:{outside}"],
        coredns_stub_zones={"Corp.Test.": f"127.0.0.1:{stub}"},
        coredns_hosts={"b.example.test": "192.0.2.3", "b.corp.test": "192.0.2.4"},
        coredns_extra_config="rewrite name api.test kubernetes.default.svc.cluster.local",
    )
    with coredns(tmp_path / "Others", others, outside, "a.example.test"), ours:
        assert resolve(port, "kubernetes.default.svc.cluster.local") == "10.233.0.1"
        assert resolve(port, "api.test") == "10.233.0.1"
        names = ("a.example.test", "a.corp.test", "b.example.test", "b.corp.test")
        assert [resolve(port, name) for name in names] == [f"192.0.2.{number}" for number in (1, 2, 3, 4)]


def test_cluster_names_resolve_when_no_host_has_a_name_server(serve):
    port, ours = serve(workers=0, name_servers={"cp1": []})
    with ours:
        assert resolve(port, "kubernetes.default.svc.cluster.local") == "10.233.0.1"
        assert resolve(port, "a.example.test") is None
