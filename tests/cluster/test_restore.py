"""etcd_restore, one disaster after another. docs/disaster-recovery.md gives the same commands."""

import base64
import io
import json
import os
import re
import shlex
import shutil
import signal
import tarfile
import time
from dataclasses import replace
from datetime import datetime

import pytest

from ansible_collections.keelson.k8s.plugins.module_utils.backup import archive, keys
from ansible_collections.keelson.k8s.plugins.module_utils.etcd.snapshot import Snapshot
from lab import hosts, layout
from tests.cluster.s3 import s3  # noqa: F401
from tests.cluster.site import BUSYBOX, IN_FULL, UNREACHABLE, Site, eventually

SERVERS = ("cp1", "cp2", "cp3")
SPARES = ("spare1", "spare2")
WORKERS = ("w1", "w2")
STATE = "/var/lib/keelson"
# etcdctl can only clear an alarm. This is the request that a member sends when its quota is full.
RAISE_ALARM = """\
import json, ssl, sys, urllib.request
pki = "/etc/kubernetes/pki/etcd"
tls = ssl.create_default_context(cafile=f"{pki}/ca.crt")
tls.load_cert_chain(f"{pki}/healthcheck-client.crt", f"{pki}/healthcheck-client.key")
alarm = json.dumps({"action": "ACTIVATE", "alarm": "NOSPACE", "memberID": sys.argv[1]}).encode()
urllib.request.urlopen("https://127.0.0.1:2379/v3/maintenance/alarm", alarm, 10, context=tls)
"""


def restore(site, what, status=0, **variables):
    began = time.monotonic()
    run = site.play("etcd_restore", confirm="lab", status=status, **variables)
    assert "Restored " in run.output, run.output[-12000:]
    print(f"Time to recover, {what}: {time.monotonic() - began:.0f} s")
    return run


def back_up(site, **variables):
    site.play("etcd_backup", **variables)
    return max((site.directory / "backup").glob("*.tar"), default=None)


def put(site, name, value):
    site.apply({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": {"value": value}})


def stored(site, *options):
    secrets = site.get("secrets", *options)["items"]
    return {
        secret["metadata"]["name"]: base64.b64decode(secret["data"]["value"]).decode()
        for secret in secrets
        if secret["metadata"]["name"].startswith("restore-")
    }


def server(host):
    return f"--server=https://{layout.address(host)}:6443"


def header(site, host):
    return json.loads(site.etcdctl(host, "endpoint status -w json"))[0]["Status"]["header"]


def voters(site, host):
    members = json.loads(site.etcdctl(host, "member list -w json"))["members"]
    return {member["name"] for member in members if not member.get("isLearner")}


def pod_process(site, pod):
    """When the process that `web_pod` runs started, in clock ticks. Other pods of its node may run the same program."""
    site.fetch_from(pod, "http://127.0.0.1:8080")
    return int(site.kubectl("exec", pod, "--", "cat", "/proc/1/stat").split()[21])


def assert_controllers_work(site):
    site.kubectl("create", "deployment", "restore-proof", f"--image={BUSYBOX}", "--", "httpd", "-f")
    site.kubectl("wait", "--for=condition=Available", "deployment/restore-proof", "--timeout=50s")
    site.kubectl("delete", "deployment", "restore-proof", "--wait=false")


def leftovers(site, host):
    return site.on(host, f"find {STATE} -path '*/restore/*' -o -name restore.json -o -name escaped -o -name hold.json")


def api_addresses(site):
    return {each["addresses"][0] for each in site.get("endpointslice", "kubernetes")["endpoints"]}


def spoiled_copies(site, good):
    """By a part of the message that each deserves."""
    directory, content = site.directory, good.read_bytes()
    (directory / "truncated").write_bytes(content[: len(content) // 2])
    middle = len(content) // 2
    (directory / "altered").write_bytes(content[:middle] + bytes([content[middle] ^ 1]) + content[middle + 1 :])
    (directory / "escaping").write_bytes(content)
    with tarfile.open(directory / "escaping", "a") as tar:
        tar.addfile(tarfile.TarInfo("../escaped"), io.BytesIO())
    unpacked = directory / "unpacked"
    manifest = archive.read(good, unpacked)
    held, database = keys.read(unpacked / archive.KEYS), unpacked / archive.SNAPSHOT
    saved = Snapshot(manifest.digests[archive.SNAPSHOT], database.stat().st_size, manifest.revision, 0)
    created = datetime.fromisoformat(manifest.created)
    archive.write(directory / "foreign", replace(manifest.cluster, id="f" * 16), created, held, database, saved)
    for name in ("right", "wrong"):
        site.run("age-keygen", "-o", name)
    site.run("age", "--encrypt", "--identity=right", "--output=encrypted", good)
    return {
        "truncated, damaged or not a plain tar": {"etcd_backup": "truncated"},
        "does not match its digest": {"etcd_backup": "altered"},
        "a path that escapes the archive": {"etcd_backup": "escaping"},
        "it is of another cluster": {"etcd_backup": "foreign"},
        "encrypted for other recipients": {"etcd_backup": "encrypted", "etcd_backup_identity": "wrong"},
        "no complete backup": {"etcd_backup_store": "empty", "etcd_backup_directory": "/var/empty"},
    }


def test_bad_backups_are_refused_and_a_good_one_brings_back_its_state(cluster):
    cluster.web_pod("restore-web", "w1")
    put(cluster, "restore-changed", "before")
    put(cluster, "restore-deleted", "before")
    # As if it had joined after the backup.
    cluster.kubectl("delete", "node", "w2")
    good = back_up(cluster)
    put(cluster, "restore-changed", "after")
    put(cluster, "restore-added", "after")
    cluster.kubectl("delete", "secret", "restore-deleted")
    processes, pod = cluster.processes(*SERVERS), pod_process(cluster, "restore-web")
    before = header(cluster, "cp1")

    assert "-e confirm=lab" in cluster.refused("etcd_restore")
    for words, variables in spoiled_copies(cluster, good).items():
        # It may install age, which counts as a change.
        run = cluster.play("etcd_restore", confirm="lab", status=2, **variables)
        assert len(run.errors) == 1 and words in run.errors[0], run.output
    # The newest backup holds the accident.
    newest = json.loads(cluster.on("cp2", "keelson backup --json"))["path"]
    listing = cluster.refused("etcd_restore", confirm="lab")
    assert f"etcd_backup=latest for {os.path.basename(newest)}" in listing and f"- {good.name} (manual)" in listing
    assert (
        f"Would restore cp2:{newest}"
        in cluster.play("etcd_restore", "--check", confirm="lab", etcd_backup="latest").output
    )
    assert cluster.processes(*SERVERS) == processes
    assert not any(leftovers(cluster, host) for host in SERVERS)
    assert stored(cluster) == {"restore-changed": "after", "restore-added": "after"}

    # Without its label, and under any name.
    shutil.copy(good, cluster.directory / "kept.tar")
    run = restore(cluster, "in place", etcd_backup="kept.tar")

    assert f"Restored {cluster.directory}/kept.tar" in run.output
    maker, way_back = re.findall(r"^(cp\d): Saved (\S+)", run.output, re.M)[0]
    label = json.loads(cluster.on(maker, f"cat {way_back}.json"))
    assert label["purpose"] == "restore" and label["revision"] >= before["revision"]
    for host in SERVERS:
        assert not leftovers(cluster, host)
        assert stored(cluster, server(host)) == {"restore-changed": "before", "restore-deleted": "before"}
        aside = re.findall(f"Old data on {host} is set aside in (.+)", run.output)[-1]
        assert cluster.on(host, f"ls {aside}").split() == ["snap", "wal"]
    after = header(cluster, "cp1")
    assert after["revision"] > before["revision"] and after["cluster_id"] != before["cluster_id"]
    stale = f"/api/v1/secrets?resourceVersion={before['revision']}&resourceVersionMatch=Exact"
    assert "too old" in cluster.kubectl("get", "--raw", stale, status=1)
    assert voters(cluster, "cp1") == set(SERVERS)
    assert "w2" in cluster.ready_nodes() and cluster.get("nodes", "--selector=kubernetes.io/hostname=w2")["items"]
    assert_controllers_work(cluster)
    assert pod_process(cluster, "restore-web") == pod
    cluster.kubectl("delete", "pod/restore-web", "secret/restore-changed", "secret/restore-deleted", "--wait=false")


def balanced(site, node):
    config = site.on(node, "cat /etc/keelson/balancer.cfg")
    return {host for host in SERVERS if f"{layout.address(host)}:" in config}


def interrupt_after(site, task, *options):
    with site.start("ansible-playbook", "keelson.k8s.etcd_restore", *options, env=IN_FULL) as process:
        said = []
        for line in process.stdout:
            said.append(line)
            if task in line:
                os.killpg(process.pid, signal.SIGKILL)
                return
    raise AssertionError("".join(said))


@pytest.mark.slow
def test_an_interrupted_rebuild_from_a_survivor_is_finished_and_old_members_stay_out(cluster):
    put(cluster, "restore-last", "acknowledged")
    old_id = header(cluster, "cp3")["cluster_id"]
    hosts.stop("cp1", "cp2")
    survivor = ("-e", "confirm=lab", "-e", "etcd_restore_from_member=cp3")
    assert "-e etcd_restore_fenced=cp1,cp2" in cluster.refused_with_hosts_off("etcd_restore", *survivor)

    interrupt_after(cluster, "Set the old data aside", *survivor, "-e", "etcd_restore_fenced=cp1,cp2")
    assert "is not finished" in cluster.refused_with_hosts_off()
    run = restore(cluster, "the rest of a rebuild from a survivor", status=UNREACHABLE)

    assert "Finishing the restore of the data of cp3" in run.output and "as generation" in run.output
    assert stored(cluster) == {"restore-last": "acknowledged"}
    put(cluster, "restore-last", "rebuilt")
    assert balanced(cluster, "w1") == {"cp3"}

    # The worst case: the old members come back together, and have a quorum of their own.
    hosts.start("cp1", "cp2")
    eventually("the old data to be served", lambda: stored(cluster, server("cp1")) == {"restore-last": "acknowledged"})
    assert cluster.on("cp1", "journalctl -b -u etcd | grep -i 'cluster ID mismatch'")
    assert header(cluster, "cp3")["cluster_id"] != old_id
    assert voters(cluster, "cp3") == {"cp3"}

    assert "stop what has missed a restore: cp1, cp2" in cluster.play().output
    assert voters(cluster, "cp1") == balanced(cluster, "w1") == set(SERVERS)
    for host in SERVERS:
        assert stored(cluster, server(host)) == {"restore-last": "rebuilt"}
    cluster.kubectl("delete", "secret", "restore-last")


@pytest.mark.slow
@pytest.mark.spoils
def test_all_servers_are_lost_and_come_back_from_s3_in_place_and_on_spares(cluster, s3, tmp_path_factory):  # noqa: F811
    cluster.set(**s3.settings)
    cluster.web_pod("restore-web", "w1")
    put(cluster, "restore-kept", "before")
    token = cluster.kubectl("create", "token", "default")
    pod = pod_process(cluster, "restore-web")
    s3.ready()
    back_up(cluster)
    old = cluster.directory / "old.conf"
    shutil.move(layout.KUBECONFIG, old)
    stranger = Site(tmp_path_factory.mktemp("another-controller"))

    hosts.wipe(*SERVERS)
    run = restore(stranger, "on three wiped hosts", etcd_backup_identity=str(s3.identity))

    assert s3.identity.read_text().split()[-1] not in run.output and not list(stranger.directory.iterdir())
    assert stored(cluster, f"--kubeconfig={old}") == {"restore-kept": "before"}
    assert voters(cluster, "cp1") == set(SERVERS)
    assert pod_process(cluster, "restore-web") == pod
    revision = header(cluster, "cp1")["revision"]

    hosts.stop(*SERVERS)
    cluster.regroup(kube_control_plane=SPARES, kube_node=WORKERS)
    options = {"etcd_backup_identity": str(s3.identity), "etcd_restore_fenced": ",".join(SERVERS)}
    interrupt_after(stranger, "Start or update the control plane", "-e", json.dumps({"confirm": "lab", **options}))
    assert "Finishing the restore" in restore(stranger, "the rest of one on two spares", **options).output

    assert voters(cluster, "spare2") == set(SPARES) and not any(leftovers(cluster, host) for host in SPARES)
    assert stored(cluster, f"--kubeconfig={old}", server("spare2")) == {"restore-kept": "before"}
    review = {"apiVersion": "authentication.k8s.io/v1", "kind": "TokenReview", "spec": {"token": token}}
    verdict = cluster.kubectl("create", "-f-", "--output=jsonpath={.status.authenticated}", stdin=json.dumps(review))
    assert verdict == "true"
    assert {node["metadata"]["name"] for node in cluster.get("nodes")["items"]} == {*SPARES, *WORKERS}
    eventually("the new servers alone", lambda: api_addresses(cluster) == set(map(layout.address, SPARES)), 20)
    assert header(cluster, "spare1")["revision"] > revision

    # The old servers come back with a quorum of their own, and nothing follows them.
    put(cluster, "restore-kept", "on the spares")
    hosts.start(*SERVERS)
    eventually("the old data to be served", lambda: stored(cluster, server("cp1")) == {"restore-kept": "before"})
    assert voters(cluster, "spare1") == set(SPARES) and not any(balanced(cluster, host) for host in WORKERS)
    assert stored(cluster) == {"restore-kept": "on the spares"}
    assert_controllers_work(cluster)
    assert pod_process(cluster, "restore-web") == pod


@pytest.mark.slow
def test_a_bare_snapshot_with_an_alarm_is_restored_and_what_is_left_of_that_is_cleared(single):
    put(single, "restore-kept", "before")
    single.on("cp1", shlex.join(["python3", "-c", RAISE_ALARM, str(header(single, "cp1")["member_id"])]))
    assert "NOSPACE" in single.etcdctl("cp1", "alarm list")
    single.etcdctl("cp1", "snapshot save /root/snapshot.db")
    (single.directory / "snapshot.db").write_bytes(base64.b64decode(single.on("cp1", "base64 /root/snapshot.db")))
    single.etcdctl("cp1", "alarm disarm")
    put(single, "restore-kept", "after")

    # Killed once the backup is unpacked, and before the restore is recorded.
    interrupt_after(single, "Plan the restore", "-e", "confirm=lab", "-e", "etcd_backup=snapshot.db")
    assert "snapshot.db" in leftovers(single, "cp1")
    single.play("cluster", "--tags=pki")
    assert not leftovers(single, "cp1")

    run = restore(single, "one host from a bare snapshot", etcd_backup="snapshot.db")

    assert "alarm NOSPACE" in run.output and single.etcdctl("cp1", "alarm list") == ""
    assert stored(single) == {"restore-kept": "before"}
    assert_controllers_work(single)


@pytest.mark.slow
def test_a_single_host_moves_then_gets_an_etcd_host_and_then_is_lost_alone(single):
    site = single
    put(site, "restore-kept", "first")
    first = back_up(site)

    hosts.stop("cp1")
    moved = [("cp1", "spare1")]
    site.regroup(kube_control_plane=moved, kube_node=moved)
    run = restore(site, "one host on a new address", etcd_restore_fenced="cp1")

    assert f"Restored {first}" in run.output
    assert stored(site) == {"restore-kept": "first"}
    assert api_addresses(site) == {layout.address("spare1")}
    assert_controllers_work(site)

    # This backup lies on a host that is to run no etcd, and is not the newest.
    put(site, "restore-kept", "second")
    name = json.loads(site.on("spare1", "keelson backup --json"))["label"]["file"]
    put(site, "restore-kept", "third")
    site.on("spare1", "keelson backup")
    site.regroup(kube_control_plane=moved, kube_node=moved, etcd=["spare2"])
    run = restore(site, "onto an etcd host of its own", etcd_backup=name)

    assert f"Restored cp1:/var/backups/keelson/{name}" in run.output
    assert stored(site) == {"restore-kept": "second"}
    assert voters(site, "spare2") == {"spare2"}
    assert re.search(r"^spare2: .* now ", site.play("etcd_defrag").output, re.M)
    assert site.play("etcd_backup", node="spare2").changed_hosts == {"cp1"}

    put(site, "restore-kept", "after the backup")
    hosts.wipe("spare1")
    assert "etcd_restore -e confirm=lab -e etcd_restore_from_member=spare2" in site.refused()
    restore(site, "the control plane alone", etcd_restore_from_member="spare2")

    assert stored(site) == {"restore-kept": "after the backup"}
    assert site.on("spare2", f"find /etc/kubernetes {STATE} -name sa.key") == ""
    assert_controllers_work(site)
