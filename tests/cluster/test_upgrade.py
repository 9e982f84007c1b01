"""From Kubernetes 1.33 to 1.34, with an etcd patch."""

import json
import re

import pytest

from lab import hosts
from tests.cluster.ready_made import OLD
from tests.cluster.site import WITH_STATS
from tests.cluster.traffic import Traffic

SERVERS = ("cp1", "cp2", "cp3")
ALL = (*SERVERS, "w1", "w2")
NEW = {"kube_version": "1.34.3", "etcd_version": "3.5.30"}
# Served by 1.33 on request, and gone in 1.34.
BETA = "admissionregistration.k8s.io/v1beta1"
# In 1.33 and no longer in 1.34.
GONE = {"kube_feature_gates": {"PodDisruptionConditions": True}, "kubelet_extra_args": {"register-schedulable": True}}
UNREADABLE = "/registry/podtemplates/default/unreadable"


def untouched(site):
    return site.processes("cp1"), site.on("cp1", "cat /var/lib/keelson/cluster.json /etc/systemd/system/kube*.service")


def stopped(site, **variables):
    (error,) = site.play(status=2, **variables).errors
    assert "The rehearsal of Kubernetes 1.34.3 with etcd 3.5.30 failed" in error, error
    return error


def assert_runs(site, kube_version, etcd_version, servers=SERVERS):
    """By what each process says of itself."""
    for host in servers:
        served = site.kubectl(f"--context=lab-{host}", "get", "--raw=/version")
        assert json.loads(served)["gitVersion"].startswith(f"v{kube_version}")
        assert json.loads(site.etcdctl(host, "endpoint status -wjson"))[0]["Status"]["version"] == etcd_version
    for node in site.get("nodes")["items"]:
        assert node["status"]["nodeInfo"]["kubeletVersion"].startswith(f"v{kube_version}")
    proxies = site.get("pods", "--namespace=kube-system", "--selector=k8s-app=kube-proxy")["items"]
    assert {pod["spec"]["containers"][0]["image"].partition(":")[2] for pod in proxies} == {f"v{kube_version}"}


def cordoned(site):
    return {node["metadata"]["name"] for node in site.get("nodes")["items"] if node["spec"].get("unschedulable")}


def backups(site, host):
    found = json.loads(site.on(host, "keelson backups --json"))
    return [backup for backup in found if not backup["scheduled"]]


def test_a_single_host_is_upgraded_without_a_drain_and_its_backup_leads_back(site):
    site.boot(control_planes=1, workers=0)
    beta = {"kube_apiserver_extra_args": {"runtime-config": f"{BETA}=true"}}
    site.set(**OLD, **beta)
    site.play()
    site.web_pod("web", "cp1")
    site.kubectl("get", f"--raw=/apis/{BETA}/validatingadmissionpolicies")
    site.on("cp1", "mkdir /opt/keelson/kubernetes/1.32.9")
    pod = site.get("pod", "web")["metadata"]["uid"]

    site.set(**NEW, **beta)
    before = untouched(site)
    error = stopped(site, **GONE)
    assert "feature gate: PodDisruptionConditions" in error
    assert "--register-schedulable): see kubelet_extra_args" in error
    site.etcdctl("cp1", f"put {UNREADABLE} neither-json-nor-protobuf")
    assert "The stored podtemplates cannot be read" in stopped(site)
    site.etcdctl("cp1", f"del {UNREADABLE}")
    assert untouched(site) == before

    run = site.play()
    assert re.search(r"Rehearsed: Kubernetes 1.34.3 with etcd 3.5.30 .* read \d{3} objects of \d\d kinds", run.output)
    assert f"no longer serves validatingadmissionpolicies in {BETA}" in " ".join(run.output.split())
    assert_runs(site, **NEW, servers=["cp1"])
    assert site.get("pod", "web")["metadata"]["uid"] == pod and site.kubectl("logs", "web") == "web"
    assert site.on("cp1", "ls /opt/keelson/kubernetes").split() == ["1.33.4", "1.34.3"]
    assert "keelson-storage-migration" not in site.kubectl("get", "configmaps", "--namespace=kube-system")

    site.set(**OLD, **beta)
    site.play("etcd_restore", confirm="lab", etcd_backup=backups(site, "cp1")[0]["file"])
    assert_runs(site, **OLD, servers=["cp1"])


@pytest.mark.slow
def test_no_client_notices_an_upgrade_nor_the_step_to_the_newest_etcd_and_containerd(old_cluster):
    site = old_cluster
    (site.directory / "tasks.yml").write_text("- ansible.builtin.shell: echo {{ keelson_purpose }} >> /root/hooks\n")
    (site.directory / "check.yml").write_text("- ansible.builtin.shell: echo checked >> /root/hooks\n")
    site.kubectl("cordon", "cp2")
    site.set(**NEW, kube_maintenance_tasks="tasks.yml", kube_maintenance_check="check.yml")
    with Traffic(site, through="w1") as traffic:
        pods = set(site.kubectl("get", "pods", "--output=name").split())
        check = site.play("cluster", "--check", env=WITH_STATS)
        run = site.play(env=WITH_STATS)
        assert not pods & set(site.kubectl("get", "pods", "--output=name").split())
    print(f"To 1.34: {traffic.counts}")
    traffic.assert_unharmed(old_members=len(SERVERS))
    assert_runs(site, **NEW)
    assert run.plan["hosts"] == check.plan["hosts"]
    assert cordoned(site) == {"cp2"}
    assert all(site.on(host, "cat /root/hooks").split() == ["upgrade", "checked"] for host in ALL)

    newest = site.offer_newest()
    site.set(**{**NEW, **newest})
    with Traffic(site, through="w1") as traffic:
        assert f"Rehearsed: Kubernetes 1.34.3 with etcd {newest['etcd_version']}" in site.play().output
    print(f"To etcd 3.6 and containerd 2.3: {traffic.counts}")
    traffic.assert_unharmed()
    assert_runs(site, NEW["kube_version"], newest["etcd_version"])
    assert site.on("cp1", "ls /opt/keelson/etcd").split() == [NEW["etcd_version"], newest["etcd_version"]]

    hosts.wipe("w2")
    site.play("cluster", "--limit=w2")
    runtimes = {node["status"]["nodeInfo"]["containerRuntimeVersion"] for node in site.get("nodes")["items"]}
    assert len(runtimes) == 1 and newest["containerd_version"] in runtimes.pop()
    site.web_pod("here", "w1")
    assert site.fetch_from("here", f"http://{site.web_pod('there', 'w2')}:8080") == "there"
    assert not site.play().changed_hosts


@pytest.mark.slow
def test_an_upgrade_that_is_refused_blocked_and_killed_is_finished_by_the_next_run(old_cluster):
    site = old_cluster
    site.set(**NEW)
    before = site.processes("cp1", "cp2", "w1", "w2")
    hosts.stop("cp3")
    assert "cp3: It does not answer, and kube_version goes from 1.33.4" in site.refused_with_hosts_off()
    assert site.processes("cp1", "cp2", "w1", "w2") == before
    hosts.start("cp3")
    site.web_pod("guarded", "w1")
    site.kubectl("create", "poddisruptionbudget", "strict", "--selector=app=guarded", "--min-available=1")
    site.on("cp3", "timeout 120 sh -c 'until kubectl get --raw=/readyz; do sleep 1; done'")

    site.kill_during("Back up on the host", "cp1", "ls /var/backups/keelson/*.tar")
    site.kill_during("Restart etcd and wait", "cp1", "grep -q 3.5.30 /etc/systemd/system/etcd.service")
    made = backups(site, "cp1")
    # The hosts remember the target.
    site.set(kube_version=None, etcd_version=None)
    site.kill_during(
        "Restart the control plane and wait", "cp2", "grep -q 1.34.3 /etc/systemd/system/kube-apiserver.service"
    )
    site.kill_during("Restart the kubelet", "cp2", "grep -q 1.34.3 /etc/systemd/system/kubelet.service")
    assert cordoned(site) == {"cp2"}

    site.set("host_vars/w1", kube_drain_timeout="5s")
    error = site.play(status=2).errors[0]
    assert "default/guarded" in error and "strict" in error, error
    assert not cordoned(site) and site.processes("w1", "w2") == {name: before[name] for name in ("w1", "w2")}

    site.kubectl("delete", "poddisruptionbudget", "strict")
    site.set("host_vars/w1")
    site.kill_during("Rewrite stored objects", "cp1", "kubectl -n kube-system get cm -oyaml | grep -q 'done.: ..[a-z]'")
    site.play()
    assert_runs(site, **NEW)
    assert not cordoned(site) and site.ready_nodes() == set(ALL)
    assert backups(site, "cp1") == made and {each["versions"]["kubernetes"] for each in made} == {"1.33.4"}
    assert "keelson-storage-migration" not in site.kubectl("get", "configmaps", "--namespace=kube-system")
