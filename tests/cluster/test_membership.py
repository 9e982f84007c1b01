"""cluster.yml heals and grows etcd, and refuses what only a restore can mend."""

import itertools
import json
import threading
import uuid

import pytest

from lab import hosts
from tests.cluster.site import eventually


def members(site, host):
    listing = json.loads(site.etcdctl(host, "member list --write-out=json"))
    assert not any(member.get("isLearner") for member in listing["members"])
    return listing["header"]["cluster_id"], sorted(member["name"] for member in listing["members"])


def test_a_wiped_host_is_replaced_and_no_acknowledged_write_is_lost(cluster):
    before, keys = members(cluster, "cp2"), cluster.on("cp2", "cat /etc/kubernetes/pki/ca.crt")
    acknowledged, done = set(), threading.Event()

    def write():
        for number in itertools.takewhile(lambda _: not done.wait(0.3), itertools.count()):
            context = f"--context=lab-cp{number % 3 + 1}"
            name = f"write-{uuid.uuid4()}"
            create = ("kubectl", context, "--request-timeout=2s", "create", "configmap", name)
            if cluster.run(*create, status=None).status == 0:
                acknowledged.add(f"configmap/{name}")

    writer = threading.Thread(target=write)
    writer.start()
    try:
        eventually("the first writes", lambda: len(acknowledged) > 3)
        hosts.wipe("cp1")
        written = len(acknowledged)
        cluster.play()
    finally:
        done.set()
        writer.join()
    assert len(acknowledged) > written
    assert acknowledged <= set(cluster.kubectl("--context=lab-cp1", "get", "configmaps", "-oname").split())
    assert members(cluster, "cp1") == before
    assert cluster.on("cp1", "cat /etc/kubernetes/pki/ca.crt") == keys
    cluster.web_pod("on-the-new-host", "cp1")


@pytest.mark.slow
def test_an_emptied_member_does_not_start_and_joins_again(cluster):
    before = members(cluster, "cp1")
    cluster.on("cp3", "systemctl stop etcd; rm -r /var/lib/etcd/member")
    cluster.on("cp3", "systemctl start etcd", status=1)
    assert "Refusing to start" in cluster.on("cp3", "journalctl --unit=etcd --lines=20")
    cluster.play()
    assert members(cluster, "cp3") == before


@pytest.mark.slow
@pytest.mark.spoils
def test_a_lost_host_is_replaced_under_another_name_three_grow_to_five_and_a_lost_quorum_is_refused(cluster):
    cluster_id, _ = members(cluster, "cp2")
    before = cluster.processes("cp2", "cp3", "w1")
    hosts.stop("cp1")
    cluster.play("remove_node", node="cp1", confirm="lab")

    three = ["cp2", "cp3", "spare3"]
    cluster.regroup(kube_control_plane=three, kube_node=["w1", "w2"], etcd=["spare1", *three, "spare2"])
    cluster.play()
    assert members(cluster, "spare1") == (cluster_id, sorted([*three, "spare1", "spare2"]))
    assert cluster.processes("cp2", "cp3", "w1") == before
    assert set(cluster.kubectl("--context=lab-spare3", "get", "nodes", "-oname").split()) == {
        f"node/{name}" for name in (*three, "w1", "w2")
    }

    hosts.wipe("spare1", "spare2", "spare3")
    assert "etcd_restore -e confirm=lab -e etcd_restore_from_member=HOST" in cluster.refused()
    hosts.wipe("cp2", "cp3")
    assert "restore it from a backup: ansible-playbook keelson.k8s.etcd_restore" in cluster.refused()
    assert cluster.on("cp2", "ls /etc/kubernetes", status=2) == ""
