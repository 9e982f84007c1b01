"""Changing a cluster that is in use: the preview, and then the run."""

import json
import re

import pytest

from tests.cluster.site import WITH_STATS
from tests.cluster.traffic import Traffic

SERVERS = ("cp1", "cp2", "cp3")
ALL = (*SERVERS, "w1", "w2")


def invocations(site):
    found = {
        host: [dict(re.findall(r"(\w+)=(.*)", unit)) for unit in text.split("\n\n")]
        for host, text in site.processes(*ALL).items()
    }
    return {(host, unit["Id"].removesuffix(".service")): unit["InvocationID"] for host in found for unit in found[host]}


@pytest.mark.slow
@pytest.mark.spoils
def test_a_run_does_what_its_preview_said_and_no_client_notices(cluster):
    site = cluster
    with Traffic(site, through="w1") as traffic:
        site.set(kube_apiserver_extra_args={"event-ttl": "2h"}, etcd_snapshot_count=5000, kubelet_max_pods=90)
        site.set("host_vars/w2", node_labels={"rack": "7"}, containerd_extra_config__log={"debug": {"level": "warn"}})
        site.on("w1", "echo '# by hand' >> /etc/keelson/balancer.cfg")
        before, pods = invocations(site), containers(site)

        check = site.play("cluster", "--check", "--diff", "-e", "kube_fail_on_drift=yes", status=2, env=WITH_STATS)
        plan = check.plan
        assert invocations(site) == before and "kube_fail_on_drift" in check.errors[0]
        for line in (
            "restart etcd (etcd_snapshot_count)",
            "restart kube-apiserver (kube_apiserver_extra_args)",
            "restart kubelet (kubelet_max_pods)",
            "restart containerd (containerd_extra_config)",
            "reload balancer (changed on the host: /etc/keelson/balancer.cfg)",
            "update Node w2: node_labels",
        ):
            assert line in check.output.partition("A real run would do this:")[2], check.output[-3000:]

        run = site.play(env=WITH_STATS)
    print(traffic.counts)
    traffic.assert_unharmed()
    assert run.plan == {**plan, "check": False} and run.changed == check.changed
    restarted = {name for name, invocation in invocations(site).items() if invocation != before[name]}
    assert restarted == {
        (h, item["what"]) for h in plan["hosts"] for item in plan["hosts"][h] if item["action"] == "restart"
    }
    assert containers(site) >= {name for name in pods if name[0] == "kube-system"}
    assert "by hand" not in site.on("w1", "cat /etc/keelson/balancer.cfg")
    config = json.loads(site.kubectl("get", "--raw=/api/v1/nodes/cp2/proxy/configz"))["kubeletconfig"]
    assert config["maxPods"] == 90
    assert "would change nothing" in site.play("cluster", "--check", kube_fail_on_drift=True).output

    # It starts and answers its health check, but has no way to the API.
    lost = {"kubelet_extra_args": {"kubeconfig": "", "bootstrap-kubeconfig": ""}, "kube_wait_timeout": "20s"}
    before = invocations(site)
    error = site.play("cluster", "--limit=w1,w2", status=2, **lost).errors[0]
    assert "rolled back to its previous files, and is healthy again" in error, error
    assert {name for name, now in invocations(site).items() if now != before[name]} == {("w1", "kubelet")}


def containers(site):
    return {
        (pod["metadata"]["namespace"], status["containerID"])
        for pod in site.get("pods", "--all-namespaces")["items"]
        for status in pod["status"].get("containerStatuses", ())
        if "containerID" in status
    }
