"""An install over slow and lossy links from a bad mirror, and a pod network that is cut between two hosts."""

import sys
from pathlib import Path

import pytest

from lab import delay, layout
from tests.cluster.site import FAILED

pytestmark = pytest.mark.slow
HOSTS = ("cp1", "w1")
MIRROR = f"{layout.WORKSTATION}:8090"
# CoreDNS's image takes longer to arrive than any wait would last.
WAIT_SECONDS, PULL_SECONDS = 60, 80


def test_an_install_finishes_by_itself_and_a_run_fails_while_pods_on_another_node_are_out_of_reach(site):
    site.boot(control_planes=1, workers=1)
    site.set(download_mirror=f"http://{MIRROR}", registry_mirror=f"http://{MIRROR}")
    site.on("w1", f"sed -i 's|{layout.MIRROR_URL}|http://{MIRROR}|' /etc/apt/sources.list")
    script = Path(__file__).with_name("bad_mirror.py")
    arguments = (MIRROR, layout.MIRROR_URL, layout.REGISTRY_URL, "/v2/coredns/", str(PULL_SECONDS))
    with site.serving(sys.executable, script, *arguments):
        with delay.on_links(HOSTS, 30, loss=0.01):
            print(site.play(kube_wait_timeout=WAIT_SECONDS).output)
        assert site.ready_nodes() == set(HOSTS)

        answers = [line.split() for line in (site.directory / f"{Path(sys.executable).name}.log").open()]

        def done_to(words):
            return {line[2] for line in answers if len(line) == 3 and words in line[1]}

        assert done_to("/kubelet") == done_to("/kube-apiserver") == {"busy", "broken", "resumed"}
        assert done_to("/v2/coredns/") >= {"busy", "broken", "resumed"} and done_to("haproxy") >= {"busy", "broken"}

        pods = site.get("pods", "-nkube-system", "-lk8s-app=kube-dns")["items"]
        if {pod["spec"]["nodeName"] for pod in pods} == {"cp1"}:
            site.kubectl("cordon", "cp1")
            site.kubectl("delete", "pod", "-nkube-system", pods[0]["metadata"]["name"])
            site.kubectl("wait", "-nkube-system", "--for=condition=Ready", "pods", "--all", "--timeout=55s")
            site.kubectl("uncordon", "cp1")
        rule = f"FORWARD -s {layout.address('cp1')} -j DROP"
        site.on("w1", f"iptables -t mangle -I {rule}")
        (error,) = site.play("cluster", "--tags=addons", status=FAILED, kube_wait_timeout=8).errors
        assert "for traffic from cp1 to pods on other nodes" in error and " on w1: timed out" in error
        site.on("w1", f"iptables -t mangle -D {rule}")
        assert not site.play().changed_hosts
