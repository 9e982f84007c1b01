"""Snapshots, restores and defragmentation, with real etcd."""

import os
import pwd
import stat
import subprocess
from dataclasses import replace

import pytest

from ansible_collections.keelson.k8s.plugins.module_utils.errors import Failure
from ansible_collections.keelson.k8s.plugins.module_utils.etcd import defrag, peers, snapshot
from ansible_collections.keelson.k8s.plugins.module_utils.host import health
from ansible_collections.keelson.k8s.plugins.module_utils.host.part import Part, Probe, Service
from ansible_collections.keelson.k8s.plugins.module_utils.restore.verification import revision_bump
from tests.modules.etcd_cluster import Cluster, tool

SMALL_QUOTA = ["--quota-backend-bytes=4194304", "--backend-batch-limit=1"]


@pytest.fixture
def lone(tmp_path):
    with Cluster(tmp_path) as cluster:
        yield cluster.start()


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """A snapshot that holds colour=green."""
    directory = tmp_path_factory.mktemp("saved")
    with Cluster(directory) as cluster:
        cluster.start().ctl.run("put", "colour", "green")
        snapshot.save(cluster.ctl, tool("etcdutl"), directory / "snapshot.db")
    return directory / "snapshot.db"


def restore(cluster, path, token, bump=0):
    return [
        snapshot.restore(tool("etcdutl"), path, cluster.data_dir(name), cluster.membership(name, token, bump))
        for name in cluster.names
    ]


def fill(cluster, key=lambda number: "same"):
    assert not all(cluster.put_bytes(key(number), os.urandom(900_000)) for number in range(30))
    assert {alarm.kind for alarm in cluster.ctl.alarms()} == {"NOSPACE"}


def test_the_module_checks_saves_restores_and_repeats(lone, tmp_path, play):
    lone.ctl.run("put", "colour", "green")
    path, target = tmp_path / "new dir/snap shot.db", Cluster(tmp_path / "target")
    common = {"path": str(path), "etcdctl": tool("etcdctl"), "etcdutl": tool("etcdutl")}
    save = {**common, "endpoints": [lone.url("etcd1")], "ca_cert": lone.cert}
    save |= {"client_cert": lone.cert, "client_key": lone.key}
    put_back = {**common, "state": "restored", "data_dir": str(target.data_dir()), "name": "etcd1", "owner": "nobody"}
    put_back |= {"peer_urls": [target.peer_url("etcd1")], "initial_cluster_token": "first"}

    def task(arguments, holds, check=False):
        module = {"keelson.k8s.etcd_snapshot": arguments}
        return {**module, "check_mode": check, "register": "result", "failed_when": f"not ({holds})"}

    output = play(
        [
            task(save, f"result.changed and result.revision == 2 and '{path.parent}' is not exists", check=True),
            task(save, "result.changed and result.revision == 2 and result.sha256 | length == 64"),
            task({**save, "overwrite": False}, "not result.changed and result.revision == 2"),
            task({**put_back, "data_dir": str(lone.data_dir())}, "'Stop it first' in result.msg", check=True),
            task(put_back, f"result.changed and '{target.data_dir()}' is not exists", check=True),
            task(put_back, "result.changed and result.set_aside is none"),
            task(put_back, "not result.changed and result.revision == 2"),
        ]
    )
    assert f"+a snapshot of {lone.url('etcd1')} at revision 2" in output
    assert '+ "token": "first"' in output
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    restored = [target.data_dir(), *target.data_dir().rglob("*")]
    assert {entry.stat().st_uid for entry in restored} == {pwd.getpwnam("nobody").pw_uid}
    with target.start():
        assert target.contents() == {"colour": b"green"}
        assert target.ctl.status().revision == 1_000_000_002
        with pytest.raises(Failure, match="compacted"):
            target.ctl.run("get", "colour", "--rev=2")


def test_an_operators_etcdctl_variables_do_no_harm(lone, monkeypatch):
    monkeypatch.setenv("ETCDCTL_ENDPOINTS", lone.url("etcd1"))
    monkeypatch.setenv("ETCDCTL_CACERT", "")
    assert lone.ctl.status().revision == 1


@pytest.mark.parametrize(
    ("damage", "complaint"),
    [
        (lambda data: b"", "empty, truncated"),
        (lambda data: data[:-32], "empty, truncated"),
        (lambda data: data[4096:], "does not match its own checksum"),
        (lambda data: data.replace(b"green", b"brown"), "does not match its own checksum"),
        (None, "no snapshot file"),
    ],
)
def test_a_damaged_snapshot_leaves_the_data_alone(saved, tmp_path, damage, complaint):
    cluster = Cluster(tmp_path)
    (cluster.data_dir() / "member").mkdir(parents=True)
    if damage:
        (tmp_path / "bad.db").write_bytes(damage(saved.read_bytes()))
    with pytest.raises(Failure, match=complaint):
        restore(cluster, tmp_path / "bad.db", "token")
    assert os.listdir(cluster.data_dir()) == ["member"]


def test_a_restore_that_etcdutl_refuses_leaves_the_data_alone(saved, tmp_path):
    cluster = Cluster(tmp_path)
    (cluster.data_dir() / "member").mkdir(parents=True)
    stranger = replace(cluster.membership("etcd1", "token"), name="stranger")
    with pytest.raises(Failure, match="stranger"):
        snapshot.restore(tool("etcdutl"), saved, cluster.data_dir(), stranger)
    assert os.listdir(cluster.data_dir()) == ["member"]


def test_a_mount_point_is_restored_in_place_and_a_small_one_is_refused(saved, tmp_path):
    cluster = Cluster(tmp_path)
    data_dir = cluster.data_dir()
    data_dir.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=16m", "tmpfs", data_dir], check=True)
    try:
        (data_dir / "lost+found").mkdir()
        assert snapshot.set_aside(data_dir) is None
        with pytest.raises(Failure, match="16 MiB free"):
            restore(cluster, saved, "first")
        subprocess.run(["mount", "-o", "remount,size=512m", data_dir], check=True)
        asides = [restore(cluster, saved, token)[0]["set_aside"] for token in ("first", "second", "third")]
        assert asides[0] is None
        assert sorted(os.listdir(data_dir)) == ["lost+found", "member", *map(os.path.basename, asides[1:])]
        assert all(os.path.getsize(f"{aside}/snap/db") for aside in asides[1:])
        with cluster.start():
            assert cluster.contents() == {"colour": b"green"}
            with pytest.raises(Failure, match="Stop it first"):
                snapshot.set_aside(data_dir)
    finally:
        subprocess.run(["umount", data_dir], check=True)


def test_one_snapshot_restored_twice_never_moves_the_revision_back(saved, tmp_path):
    seen = []
    for token, now in (("first", 1_800_000_000), ("second", 1_800_000_001)):
        with Cluster(tmp_path) as cluster:
            restore(cluster, saved, token, revision_bump(2, now=now))
            seen.append(cluster.start().ctl.status().revision)
            cluster.ctl.run("put", "colour", "red")
            seen.append(cluster.ctl.status().revision)
    assert seen == sorted(set(seen))


def test_losing_members_one_by_one(tmp_path):
    # With so rare a flush, the database file lacks the writes that the log holds.
    with Cluster(tmp_path, 3, ["--backend-batch-interval=1h"]) as cluster:
        old_id = cluster.start().ctl.status().cluster_id
        cluster.kill("etcd1")
        survivors = cluster.ctl.at(cluster.url("etcd2"))
        cluster.await_quorum()
        endpoint, first = snapshot.save(cluster.ctl, tool("etcdutl"), tmp_path / "snapshot.db")
        assert endpoint == cluster.url("etcd2")
        with pytest.raises(Failure, match="With etcd1 away"):
            defrag.defragment(survivors)

        written = {f"key{number}": b"value" for number in range(10)}
        assert all(cluster.put_bytes(key, value) for key, value in written.items())
        # That a write is committed reaches the log only with the next one, or with a clean stop.
        assert cluster.put_bytes("last", b"value")
        cluster.kill("etcd3")
        with pytest.raises(Failure, match="cannot confirm a read with a quorum"):
            snapshot.save(survivors, tool("etcdutl"), tmp_path / "snapshot.db")
        assert snapshot.verify(tool("etcdutl"), tmp_path / "snapshot.db") == first

        programs = [tool(name) for name in ("etcd", "etcdctl", "etcdutl")]
        with pytest.raises(Failure, match="Stop it first"):
            snapshot.from_survivor(*programs, cluster.data_dir("etcd2"), tmp_path / "rebuilt.db")
        cluster.kill()
        before = {path: path.stat().st_mtime_ns for path in cluster.data_dir("etcd2").rglob("*")}
        assert b"key9" not in (cluster.data_dir("etcd2") / "member/snap/db").read_bytes()
        snapshot.from_survivor(*programs, cluster.data_dir("etcd2"), tmp_path / "rebuilt.db")
        assert before == {path: path.stat().st_mtime_ns for path in cluster.data_dir("etcd2").rglob("*")}

        restore(cluster, tmp_path / "rebuilt.db", "after-the-loss", bump=1000)
        assert cluster.start().contents("key") == written
        assert cluster.ctl.status().cluster_id != old_id


def test_defragmenting_recovers_from_a_full_quota_with_the_leader_last(tmp_path):
    with Cluster(tmp_path, 3, SMALL_QUOTA) as cluster:
        fill(cluster.start())
        assert defrag.defragment(cluster.ctl, check=True)["alarms_cleared"] == ["NOSPACE"]
        assert not cluster.put_bytes("colour", b"green")
        result = defrag.defragment(cluster.ctl)
        (leader,) = (each.name for each in cluster.ctl.members() if each.id == cluster.ctl.status().leader)
        assert sorted(member["name"] for member in result["members"]) == cluster.names
        assert result["members"][-1]["name"] == leader
        assert all(member["size_after"] < member["size_before"] / 2 for member in result["members"])
        assert cluster.put_bytes("colour", b"green")
        assert cluster.ctl.alarms() == []


def test_a_quota_full_of_live_data_is_named_and_its_snapshot_restores_after_disarming(tmp_path):
    with Cluster(tmp_path, 1, SMALL_QUOTA) as cluster:
        fill(cluster.start(), key=str)
        snapshot.save(cluster.ctl, tool("etcdutl"), tmp_path / "full.db")
        cluster.kill()
        cluster.flags = ["--quota-backend-bytes=1048576"]
        with pytest.raises(Failure, match="raise that"):
            defrag.defragment(cluster.start().ctl)
    with Cluster(tmp_path / "roomy") as roomy:
        restore(roomy, tmp_path / "full.db", "token")
        assert not roomy.start().put_bytes("colour", b"green")
        assert defrag.disarm(roomy.ctl)
        assert roomy.put_bytes("colour", b"green")
        assert not defrag.disarm(roomy.ctl)


def test_a_host_tells_that_its_member_has_a_full_quota(tmp_path, monkeypatch):
    with Cluster(tmp_path, 1, SMALL_QUOTA) as cluster:
        probe = Probe(f"{cluster.url('etcd1')}/readyz", cluster.cert, str(tmp_path / "tls"))
        monkeypatch.setattr(peers, "recorded", lambda name: Part(name, service=Service("etcd.service", [], probe)))
        cluster.start()
        assert not peers.is_full()
        fill(cluster)
        assert peers.is_full() and health.passes(probe)
