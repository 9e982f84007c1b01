"""The archive, and the decisions about backups that need no server."""

import hashlib
import io
import json
import tarfile
from dataclasses import replace
from datetime import datetime, timedelta, timezone
from itertools import combinations
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ansible_collections.keelson.k8s.plugins.module_utils import layout
from ansible_collections.keelson.k8s.plugins.module_utils.backup import archive, config, keys, labels, stores
from ansible_collections.keelson.k8s.plugins.module_utils.errors import Failure
from ansible_collections.keelson.k8s.plugins.module_utils.etcd.snapshot import Snapshot
from ansible_collections.keelson.k8s.plugins.module_utils.record import ClusterRecord
from ansible_collections.keelson.k8s.plugins.module_utils.restore import verification

NOON = datetime(2026, 3, 1, 12, tzinfo=timezone.utc)
VERSIONS = {"etcd": "3.6.14", "kubernetes": "1.34.3"}
CLUSTER = ClusterRecord("c0ffee", "my-lab", generation=2, versions=VERSIONS, fixed={"pods": "10.0.0.0/16"})
KEYS = {name: f"backed-up {name}".encode() for name in layout.CLUSTER_KEYS}
DAILY = labels.Period(86400, "UTC")
DATABASE = b"database" * 1000
CONFIG = config.Config(config.Binaries.installed(VERSIONS), ["https://127.0.0.1:2379"], recipients=[])


@pytest.fixture
def packed(tmp_path):
    (tmp_path / "db").write_bytes(DATABASE)
    saved = Snapshot(hashlib.sha256(DATABASE).hexdigest(), len(DATABASE), revision=7, total_keys=1)
    archive.write(tmp_path / "backup.tar", CLUSTER, NOON, KEYS, tmp_path / "db", saved)
    return tmp_path / "backup.tar"


def open_backup(path, name="my-lab", cluster_id="c0ffee"):
    return verification.open_backup(path, path.parent / "restore/opened", name=name, cluster_id=cluster_id)


def label(days_old=0, generation=0, cluster_id="c0ffee", data=b"tar"):
    file = labels.file_name("my-lab", NOON - timedelta(days=days_old), encrypted=False)
    digest = hashlib.sha256(data).hexdigest()
    return labels.Label(file, cluster_id, "my-lab", generation, VERSIONS, 7, len(data), digest, scheduled=True)


def encryption(**secrets):
    secretbox = {"keys": [{"name": name, "secret": secret} for name, secret in secrets.items()]}
    return {"resources": [{"resources": ["secrets"], "providers": [{"secretbox": secretbox}, {"identity": {}}]}]}


def merged(present, backed_up):
    return json.loads(keys.merge_encryption(json.dumps(present).encode(), json.dumps(backed_up).encode()))


def test_a_backup_opens_to_what_went_in(packed):
    opened = open_backup(packed, None, None)
    assert (opened.manifest.cluster, opened.manifest.revision) == (CLUSTER, 7)
    assert opened.snapshot.read_bytes() == DATABASE
    assert keys.read(opened.directory / archive.KEYS) == KEYS
    assert opened.directory.stat().st_mode & 0o777 == 0o700


@pytest.mark.parametrize(
    ("damage", "complaint"),
    [
        (lambda data: b"", "it is empty"),
        (lambda data: b"<html>Not found</html>", "not a plain tar"),
        (lambda data: data.replace(b"databasedatabase", b"DATABASEdatabase", 1), "snapshot.db does not match"),
        (lambda data: data.replace(b"backed-up pki/ca.key", b"different pki/ca.key"), "ca.key does not match"),
        (lambda data: data.replace(b'"generation": 2', b'"generation": 9'), "manifest.json does not match"),
        (lambda data: data.replace(b'"format": 1', b'"format": 2'), "format 2, which needs a newer release"),
        (lambda data: data.replace(b'"digests"', b'"Digests"'), "manifest.json is damaged"),
    ],
)
def test_a_damaged_backup_is_refused_and_leaves_nothing(packed, damage, complaint):
    packed.write_bytes(damage(packed.read_bytes()))
    with pytest.raises(Failure, match=complaint):
        open_backup(packed)
    assert not any((packed.parent / "restore").iterdir())


def test_a_backup_cut_anywhere_is_refused(packed):
    whole = packed.read_bytes().rstrip(b"\0")
    for length in (*range(256, len(whole), 256), len(whole) - 1):
        packed.write_bytes(whole[:length])
        with pytest.raises(Failure, match="truncated"):
            archive.read(packed)


@pytest.mark.parametrize(
    ("name", "kind", "complaint"),
    [
        ("../escaped", tarfile.REGTYPE, "escapes"),
        ("{directory}/escaped", tarfile.REGTYPE, "escapes"),
        ("kubernetes/pki/ca.key", tarfile.SYMTYPE, "link or a device"),
        ("kubernetes/admin.conf", tarfile.REGTYPE, "does not list"),
    ],
)
def test_a_foreign_entry_is_refused(packed, name, kind, complaint):
    entry = tarfile.TarInfo(name.format(directory=packed.parent / "restore"))
    entry.type, entry.linkname = kind, "ca.crt"
    with tarfile.open(packed, "a") as tar:
        tar.addfile(entry, io.BytesIO())
    with pytest.raises(Failure, match=complaint):
        open_backup(packed)
    assert not any((packed.parent / "restore").iterdir())


@pytest.mark.parametrize(("name", "cluster_id"), [("other", None), ("my-lab", "decaf"), (None, "decaf")])
def test_another_clusters_backup_is_refused(packed, name, cluster_id):
    with pytest.raises(Failure, match=r"another cluster, my-lab \(ID c0ffee\)"):
        open_backup(packed, name, cluster_id)


def test_fixed_settings_must_fit():
    verification.require_fit(CLUSTER, CLUSTER.fixed)
    with pytest.raises(Failure, match=r"its pods is"):
        verification.require_fit(CLUSTER, {"pods": "10.1.0.0/16"})


def test_an_older_generation_never_wins_and_the_next_passes_all():
    held = [label(0, generation=0), label(5, generation=3), label(4, generation=3), label(0, 9, "decaf")]
    assert labels.newest(held, "the store", None, "c0ffee") == held[2]
    assert labels.next_generation(held, [CLUSTER]) == 4
    with pytest.raises(Failure, match="several clusters"):
        labels.newest(held, "the store", "my-lab", None)
    with pytest.raises(Failure, match=r"no complete backup of other in the store\. There are backups of my-lab"):
        labels.newest(held, "the store", "other", None)
    with pytest.raises(Failure, match=r"no complete backup of my-lab in the store\. To restore"):
        labels.newest([], "the store", "my-lab", None)


@pytest.mark.parametrize(
    ("keep", "keep_days", "gone"), [(3, 0, [3, 40]), (0, 30, [40]), (1, 30, [1, 2, 3, 40]), (0, 0, [])]
)
def test_retention_by_count_and_age(keep, keep_days, gone):
    held = [label(days) for days in (2, 40, 0, 3, 1)]
    assert labels.expired(held, label(), keep, keep_days) == [label(days) for days in gone]


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    st.lists(st.builds(label, st.integers(-3, 9), st.integers(0, 2), st.sampled_from(["c0ffee", "decaf"]))),
    st.integers(0, 3),
    st.integers(0, 3),
)
def test_retention_spares_the_fresh_the_newest_and_the_foreign(held, keep, keep_days):
    fresh = label(generation=1)
    gone = labels.expired([*held, fresh], fresh, keep, keep_days)
    assert fresh not in gone
    assert labels.newest([*held, fresh], "", None, "c0ffee") not in gone
    assert all(each.cluster_id == "c0ffee" and each.generation <= 1 for each in gone)


@pytest.mark.parametrize("keep", [1, 3])
def test_hosts_that_upload_together_keep_the_latest_whatever_each_has_seen(keep):
    past, rivals = [label(2), label(1)], [label(0.03), label(0.02), label(0.01)]
    for seen in (*combinations(rivals, 1), *combinations(rivals, 2), rivals):
        for sent in seen:
            kept, gone = labels.settle([*past, *seen], sent, DAILY, keep, keep_days=0)
            assert [each for each in (*past, *seen) if each not in gone] == [*past, seen[-1]][-keep:]
            assert kept == seen[-1]
    assert labels.settle(past, rivals[0], DAILY, keep, keep_days=0) == (rivals[0], [])


@pytest.mark.parametrize("fresh", ["scheduled", "manual", "upgrade"])
def test_a_backup_pushes_out_only_its_own_kind_and_by_default_none_made_by_hand(fresh):
    def made(kind, days):
        return replace(label(days), scheduled=kind == "scheduled", purpose=kind if kind == "upgrade" else "")

    held = [made(kind, days) for kind in ("scheduled", "manual", "upgrade") for days in range(1, 10)]
    gone = labels.expired(held, made(fresh, 0), *CONFIG.limits(fresh))
    assert gone == [made(fresh, days) for days in range({"scheduled": 7, "manual": 10, "upgrade": 4}[fresh], 10)]


def test_a_label_without_a_purpose_is_read_and_counts_as_made_by_hand():
    stored = json.loads(replace(label(), scheduled=False).dumps())
    del stored["purpose"]
    assert labels.parse(label().file, json.dumps(stored).encode()).kind == "manual"


def test_what_a_restore_has_replaced_is_not_the_newest():
    replaced = replace(label(), scheduled=False, purpose=labels.BEFORE_RESTORE)
    assert labels.newest([label(1), replaced], "", None, None) == label(1)


def test_each_midnight_of_a_year_has_a_period_of_its_own():
    london = labels.Period(86400, "Europe/London")
    first = datetime(2027, 1, 1, tzinfo=ZoneInfo("Europe/London"))
    midnights = [(first + timedelta(days=days)).astimezone(timezone.utc) for days in range(365)]
    assert len(set(map(london.number_at, midnights))) == 365
    assert all(london.number_at(each + timedelta(hours=20)) == london.number_at(each) for each in midnights)


def test_a_directory_offers_and_prunes_only_what_is_whole_and_labelled(tmp_path):
    store = stores.Directory(tmp_path / "store")
    assert store.labels() == []
    for days in range(5):
        (tmp_path / "new").write_bytes(b"tar")
        store.add(tmp_path / "new", label(days))
    (store.path / label(1).file).write_bytes(b"t")
    (store.path / f"{label(2).file}.json").unlink()
    (store.path / f"{label(3).file}.json").write_bytes(label(4).dumps())
    assert store.labels() == [label(4), label(0)]
    assert stores.prune(store, label(1), keep=1, keep_days=0) == []
    assert stores.prune(store, label(0), keep=1, keep_days=0) == [label(4).file]
    assert {path.name for path in store.path.glob("*.tar")} == {label(days).file for days in range(4)}
    (tmp_path / "new").write_bytes(b"rat")
    with pytest.raises(Failure, match="does not match the digest"):
        store.add(tmp_path / "new", label(9))


def test_only_whole_pairs_of_present_keys_are_kept():
    present = {"pki/ca.crt": b"new", "pki/ca.key": b"new", "pki/etcd/ca.crt": b"half", "pki/sa.pub": b"half"}
    assert keys.choose(present, KEYS) == {**KEYS, "pki/ca.crt": b"new", "pki/ca.key": b"new"}


def test_merged_encryption_keys_write_with_the_present_one():
    assert merged(encryption(c="3", b="2"), encryption(b="2", a="1")) == encryption(c="3", b="2", a="1")
    with pytest.raises(Failure, match="different encryption keys named a"):
        merged(encryption(a="1"), encryption(a="2"))
    with pytest.raises(Failure, match=r"The backup's encryption\.yaml is not"):
        merged(encryption(a="1"), {"resources": []})


def test_the_bump_passes_a_live_revision_and_the_snapshot_whatever_the_clock():
    assert 50 + verification.revision_bump(50, [10**15, 3], now=1_800_000_000) > 10**15
    assert verification.revision_bump(10**15, now=0) > 0


def test_the_configuration_survives_its_file(tmp_path):
    path = tmp_path / "backup.json"
    with pytest.raises(Failure, match="is missing"):
        config.load(path)
    path.write_text("\ufeff" + CONFIG.dumps().replace("\n", "\r\n"))
    assert config.load(path) == CONFIG
    for old, new, complaint in (('"format": 1', '"format": 2', "format 2"), ('"keep"', '"kepe"', "damaged.*kepe")):
        path.write_text(CONFIG.dumps().replace(old, new))
        with pytest.raises(Failure, match=complaint):
            config.load(path)


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"store": "s3:bucket"}, "unencrypted"),
        ({"store": ":s3,secret_access_key=hunter2:bucket"}, "must be NAME:PATH"),
        ({"store": "s3,secret_access_key=hunter2:bucket"}, "must be NAME:PATH"),
        ({"store": "sftp://user:hunter2@host/backups"}, "must be NAME:PATH"),
        ({"recipients": ["AGE-SECRET-KEY-1hunter2"]}, "is a private key"),
        ({"recipients": "age1abc"}, "must be lists"),
        ({"keep": -1}, "keep is -1"),
    ],
)
def test_a_bad_configuration_is_named_without_its_secret(changes, complaint):
    with pytest.raises(Failure, match=complaint) as refusal:
        replace(CONFIG, **changes)
    assert "hunter2" not in str(refusal.value)
