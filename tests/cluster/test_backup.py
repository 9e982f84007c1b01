"""Backups by playbook and by timer, and the playbooks that stop, start and defragment etcd."""

import json
import re
import stat
import tarfile
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from lab import hosts, layout
from tests.cluster.s3 import BACKUPS, s3  # noqa: F401
from tests.cluster.site import eventually
from tests.cluster.test_lock import lingering

MEMBERS = ("cp1", "cp2", "cp3")
DIRECTORY = "/var/backups/keelson"
TIMER = "keelson-backup.timer"
ETCD_UNIT = "/etc/systemd/system/etcd.service"


def on_all(site, line):
    with ThreadPoolExecutor() as pool:
        return list(pool.map(lambda host: site.on(host, line), MEMBERS))


def running(site):
    states = on_all(site, "systemctl show --value --property=ActiveState etcd")
    return [host for host, state in zip(MEMBERS, states, strict=True) if state == "active"]


def on_hosts(site):
    return on_all(site, f"find {DIRECTORY} -name 'etcd-*.tar*' 2>/dev/null | sort")


def await_api(site):
    for host in MEMBERS:
        eventually(f"the API on {host}", lambda host=host: site.on(host, "kubectl get --raw /readyz"))


def test_a_backup_reaches_the_controller_whole_and_private(cluster):
    store, before = cluster.directory / "backup", on_hosts(cluster)
    assert cluster.play("etcd_backup", "--check").changed_hosts
    assert not store.exists() and on_hosts(cluster) == before

    cluster.set(ansible_become=True)
    run = cluster.play("etcd_backup", "-vvv", "-e", "etcd_backup_drill=true")
    (first,) = store.glob("etcd-lab-*.tar")
    assert re.search(r"The drill read secrets: [1-9].* nodes: 5,", run.output)
    assert "holds the cluster's keys" in run.output and "PRIVATE KEY" not in run.output
    assert [stat.S_IMODE(path.stat().st_mode) for path in (store, first)] == [0o700, 0o600]
    assert (store / ".gitignore").read_text() == "*\n"
    with tarfile.open(first) as archive:
        assert {"snapshot.db", "manifest.json", "kubernetes/encryption.yaml"} <= set(archive.getnames())
        key = archive.extractfile("kubernetes/pki/ca.key").read().decode()
    assert key.strip() == cluster.on("cp3", "cat /etc/kubernetes/pki/ca.key")
    assert on_all(cluster, "find /home /root /tmp -name 'etcd-lab-*'") == ["", "", ""]

    foreign = store / "etcd-other-20200101T000000.000000Z.tar"
    foreign.touch()
    run = cluster.play("etcd_backup", node="cp3", etcd_backup_keep_manual=1, metallb_enabled="perhaps")
    assert run.changed_hosts == {"cp3"} and "cluster.yml would refuse this" in run.output
    (second,) = store.glob("etcd-lab-*.tar")
    assert second != first and foreign.exists()


@pytest.mark.slow
def test_the_timers_fire_wait_for_a_run_and_send_one_encrypted_copy_a_period(cluster, s3):  # noqa: F811
    def converge():
        return cluster.play("cluster", "--tags=control_plane", "--limit=kube_control_plane", "--diff")

    def calendars():
        return set(on_all(cluster, f"systemctl show --value --property=TimersCalendar {TIMER} | cut -d';' -f1"))

    def journals():
        return on_all(cluster, f"journalctl --unit=keelson-backup.service --since=@{due}")

    assert calendars() == {"{ OnCalendar=*-*-* 00:00:00"}
    processes = cluster.processes(*MEMBERS)
    cluster.set(**s3.ready().settings, etcd_backup_schedule="never")
    began = time.time()
    assert s3.remote["secret_access_key"] not in converge().output
    assert not any(on_all(cluster, "systemctl list-timers --all --quiet 'keelson-backup*'"))

    # Once a year, and soon: the next run installs nothing, so it is quicker than the last.
    due = int(2 * time.time() - began) + 5
    schedule = time.strftime("*-%m-%d %H:%M:%S UTC", time.gmtime(due))
    cluster.set(**s3.settings, etcd_backup_schedule=schedule, etcd_backup_drill=True)
    converge()
    assert calendars() == {f"{{ OnCalendar={schedule}"}
    before = on_hosts(cluster)
    with lingering(cluster):
        eventually("the timers to fire and wait", lambda: all("the cluster is locked" in text for text in journals()))
    fired = on_all(cluster, f'date +%s -d "$(systemctl show --value --property=LastTriggerUSec {TIMER})"')
    assert all(0 <= int(moment) - due <= 3 for moment in fired) and on_hosts(cluster) == before
    # It also releases the lock.
    assert not converge().changed_hosts

    def all_sent():
        assert not (unsent := [text for text in journals() if "The store holds" not in text]), unsent
        return True

    eventually("the backups", all_sent)
    assert all("The drill read" in text for text in journals())
    assert all(".tar.age" in found for found in on_hosts(cluster))
    (scheduled,) = s3.backups()
    assert scheduled in cluster.on("cp1", "keelson backups")

    # Killed in the midst of its drill, a run leaves neither a backup nor an unencrypted snapshot.
    before = on_hosts(cluster)
    drilling = f"until test -d {DIRECTORY}/.work/unpacked; do sleep 0.05; done"
    cluster.on("cp1", f"systemctl start --no-block keelson-backup; {drilling}; systemctl kill -s KILL keelson-backup")
    eventually("the service to fail", lambda: cluster.on("cp1", "systemctl is-failed keelson-backup"))
    cluster.on("cp1", f"test ! -e {DIRECTORY}/.work && systemctl reset-failed keelson-backup")
    assert on_hosts(cluster) == before

    run = cluster.play("etcd_backup", "-vvv", etcd_backup_drill=False)
    assert s3.remote["secret_access_key"] not in run.output and not (cluster.directory / "backup").exists()
    kept, ordered = s3.backups()
    assert kept == scheduled
    s3.rclone("copyto", f"{BACKUPS}/{ordered}", "copy.age")
    cluster.run("age", "--decrypt", "--identity", s3.identity, "--output", "copy.tar", "copy.age")
    assert "snapshot.db" in cluster.run("tar", "-tf", "copy.tar").output

    cluster.set()
    converge()
    assert not any(on_all(cluster, "find /etc/keelson -name 'rclone*'"))
    assert on_all(cluster, f"systemctl is-active {TIMER}") == ["active"] * 3
    assert cluster.processes(*MEMBERS) == processes
    on_all(cluster, f"rm -r {DIRECTORY}")


@pytest.mark.slow
def test_a_backup_succeeds_with_a_member_down(cluster):
    assert cluster.play("etcd_stop", node="cp1").changed_hosts == {"cp1"}
    assert "loses its quorum" in cluster.refused("etcd_stop", node="cp2")
    assert running(cluster) == ["cp2", "cp3"]
    assert cluster.play("etcd_start", node="cp1").changed_hosts == {"cp1"}

    hosts.stop("cp1")
    run = cluster.play("etcd_backup")
    hosts.start("cp1")
    assert "cp1: It could not be read" in run.output, run.output
    assert len(list(cluster.directory.glob("backup/etcd-lab-*.tar"))) == 1
    await_api(cluster)


@pytest.mark.slow
def test_etcd_stops_starts_and_is_defragmented_out_of_a_full_quota(cluster):
    assert cluster.play("etcd_stop", "--check").changed_hosts == set(MEMBERS)
    assert running(cluster) == list(MEMBERS)
    assert "the API is down" in cluster.play("etcd_stop").output
    assert running(cluster) == []

    status = "endpoint status --cluster --write-out=json"
    size = max(map(int, on_all(cluster, "stat --format=%s /var/lib/etcd/member/snap/db")))
    quota = f"s/quota-backend-bytes=[0-9]*/quota-backend-bytes={size + (16 << 20)}/"
    on_all(cluster, f"sed --in-place=.usual '{quota}' {ETCD_UNIT} && systemctl daemon-reload")
    assert cluster.play("etcd_start").changed_hosts == set(MEMBERS)

    cluster.on("cp1", "head -c 1000000 /dev/urandom >/tmp/ballast")
    with pytest.raises(AssertionError, match="database space exceeded"):
        for _ in range(100):
            cluster.etcdctl("cp1", "put ballast </tmp/ballast")
    assert "keelson.k8s.etcd_defrag" in cluster.play("cluster", "--check", "--limit=cp1", "--tags=pki").output
    assert "would be cleared" in cluster.play("etcd_defrag", "--check").output
    assert "NOSPACE" in cluster.etcdctl("cp1", "alarm list")

    run = cluster.play("etcd_defrag")
    members = json.loads(cluster.etcdctl("cp1", status))
    (leader,) = (m["Endpoint"] for m in members if m["Status"]["leader"] == m["Status"]["header"]["member_id"])
    order = re.findall(r"^(cp\d): .* now ", run.output, re.M)
    assert sorted(order) == list(MEMBERS) and layout.address(order[-1]) in leader
    assert all(member["Status"]["dbSize"] < size + (8 << 20) for member in members)
    assert cluster.etcdctl("cp1", "alarm list") == ""
    assert cluster.etcdctl("cp1", "del ballast") == "1"
    assert re.findall(r"^(cp\d): .* now ", cluster.play("etcd_defrag", node="cp2").output, re.M) == ["cp2"]

    on_all(cluster, f"mv {ETCD_UNIT}.usual {ETCD_UNIT} && systemctl daemon-reload && systemctl restart etcd")
    await_api(cluster)
    cluster.kubectl("create", "configmap", "after-defrag")
    cluster.kubectl("delete", "configmap", "after-defrag")
