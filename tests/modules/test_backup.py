"""Backups of a real etcd that a real API server has filled, with real age, rclone and S3."""

import base64
import configparser
import json
import os
import secrets
import shutil
import signal
import ssl
import stat
import subprocess
import sys
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import asdict, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from cryptography.hazmat.primitives import serialization

from ansible_collections.keelson.k8s.plugins.module_utils import layout, record, sealing
from ansible_collections.keelson.k8s.plugins.module_utils.backup import create, keys, labels, note, rehearsal, stores
from ansible_collections.keelson.k8s.plugins.module_utils.backup.config import Binaries, Config
from ansible_collections.keelson.k8s.plugins.module_utils.errors import Failure
from ansible_collections.keelson.k8s.plugins.module_utils.etcd import snapshot, storage
from ansible_collections.keelson.k8s.plugins.module_utils.restore import verification
from ansible_collections.keelson.k8s.plugins.module_utils.waiting import NotYet, wait_for
from ansible_collections.keelson.k8s.plugins.plugin_utils.components import zipapp
from tests import seaweed
from tests.modules.etcd_cluster import Cluster, own_address, self_signed, tool, wait_for_port

RECORD = record.ClusterRecord("c0ffee", "lab", versions={"etcd": "3.5.30", "kubernetes": "1.34.3"})
NOON = datetime(2026, 3, 1, 12, tzinfo=UTC)
# More than one page of them.
MORE_SECRETS = 105
# A mirror pod needs no service account, which no controller is there to make.
MIRROR = {"kubernetes.io/config.mirror": "test"}
NAMESPACE = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "kube-system"}}
POD = {"spec": {"nodeName": "w1", "containers": [{"name": "app", "image": "app"}]}}


def make_keys(directory):
    for name in ("ca", "front-proxy-ca", "etcd/ca"):
        self_signed(directory / "pki" / name)
    public = self_signed(directory / "pki/sa").public_key()
    (directory / "pki/sa.pub").write_bytes(
        public.public_bytes(serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo)
    )
    key = {"name": f"key-{secrets.token_hex(4)}", "secret": base64.b64encode(os.urandom(32)).decode()}
    resources = [{"resources": ["secrets"], "providers": [{"secretbox": {"keys": [key]}}, {"identity": {}}]}]
    config = {"apiVersion": "apiserver.config.k8s.io/v1", "kind": "EncryptionConfiguration", "resources": resources}
    (directory / "encryption.yaml").write_text(json.dumps(config))
    return directory


@contextmanager
def server(argv, directory):
    with open(directory / f"{Path(argv[0]).name}.log", "wb") as log:
        process = subprocess.Popen(argv, stdout=log, stderr=log, cwd=directory)
    try:
        yield
    finally:
        process.kill()
        process.wait()


def fill_through_an_api_server(cluster, kubernetes):
    (cluster.directory / "tokens.csv").write_text("test,test,test,system:masters\n")
    flags = {
        "etcd-servers": cluster.url("etcd1"),
        **dict.fromkeys(("etcd-cafile", "etcd-certfile", "tls-cert-file"), cluster.cert),
        **dict.fromkeys(("etcd-keyfile", "tls-private-key-file"), cluster.key),
        **dict.fromkeys(("bind-address", "advertise-address"), cluster.address),
        "secure-port": 26443,
        "endpoint-reconciler-type": "none",
        "token-auth-file": cluster.directory / "tokens.csv",
        "encryption-provider-config": kubernetes / "encryption.yaml",
        "service-account-key-file": kubernetes / "pki/sa.pub",
        "service-account-signing-key-file": kubernetes / "pki/sa.key",
        "service-account-issuer": "https://kubernetes.default.svc",
        "service-cluster-ip-range": "10.233.0.0/18",
    }
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_verify_locations(cluster.cert)
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=context))

    def call(path, body=None):
        headers = {"Authorization": "Bearer test", "Content-Type": "application/json"}
        url = f"https://{cluster.address}:26443{path}"
        try:
            opener.open(urllib.request.Request(url, body and json.dumps(body).encode(), headers), timeout=30).close()
        except OSError as error:
            raise NotYet(str(error)) from None

    with server([tool("kube-apiserver"), *(f"--{name}={value}" for name, value in flags.items())], cluster.directory):
        wait_for("the API server", lambda: (call("/readyz"), call("/api/v1/namespaces/kube-system")), timeout=120)
        for name in ("keelson-canary", *(f"secret-{number}" for number in range(MORE_SECRETS))):
            call("/api/v1/namespaces/kube-system/secrets", {"metadata": {"name": name}, "stringData": {"a": "tweet"}})
        for name in ("one", "two", "three"):
            call("/api/v1/namespaces/kube-system/pods", POD | {"metadata": {"name": name, "annotations": MIRROR}})


def config_for(cluster, kubernetes, directory, cluster_record=RECORD):
    record.store(directory / "cluster.json", asdict(cluster_record))
    return Config(
        Binaries(*map(tool, ("etcd", "etcdctl", "etcdutl", "kube-apiserver", "age", "rclone"))),
        cluster.ctl.endpoints,
        ca=cluster.cert,
        cert=cluster.cert,
        key=cluster.key,
        directory=str(directory / "backups"),
        kubernetes=str(kubernetes),
        record=str(directory / "cluster.json"),
    )


@pytest.fixture(scope="module")
def live(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("live")) as cluster:
        fill_through_an_api_server(cluster.start(), make_keys(cluster.directory / "kubernetes"))
        yield cluster


@pytest.fixture
def host(live, tmp_path):
    """Makes the configuration of a control-plane host of the live cluster."""

    def make(name="cp1", cluster_record=RECORD, **changes):
        return replace(config_for(live, live.directory / "kubernetes", tmp_path / name, cluster_record), **changes)

    return make


def age_pair():
    identity = subprocess.run([tool("age-keygen")], capture_output=True, text=True, check=True).stdout
    return identity, identity.split("public key: ")[1].split()[0]


@pytest.fixture(scope="module", autouse=True)
def seaweedfs(tmp_path_factory):
    """Started at once, so that other tests run while it idles."""
    directory, address = tmp_path_factory.mktemp("s3"), own_address()
    words, remote = seaweed.prepare(directory, address)
    remotes = configparser.ConfigParser()
    remotes.read_dict({"s3": remote, "wrong": {**remote, "secret_access_key": "wrong"}})
    path = directory / "rclone.conf"
    with path.open("w") as file:
        remotes.write(file)
    with server([tool("weed"), *words], directory):
        yield address, str(path)


@pytest.fixture(scope="module")
def s3(seaweedfs):
    """An rclone configuration whose remote `s3` works, and whose remote `wrong` has the wrong secret."""
    address, config = seaweedfs
    wait_for_port(address, seaweed.PORTS["s3"])
    rclone(config, "rcat", "s3:bucket/ready", stdin=os.urandom(1 << 20))
    return config


def rclone(config, *args, stdin=b""):
    return subprocess.run([tool("rclone"), f"--config={config}", *args], input=stdin, capture_output=True, check=True)


def command_line(config, *args):
    """The `keelson` command as hosts get it, with nothing of the checkout in reach."""
    directory = Path(config.record).parent
    (directory / "keelson").write_bytes(zipapp.build())
    (directory / "backup.json").write_text(config.dumps())
    return [sys.executable, "-I", directory / "keelson", *args, "--config", directory / "backup.json"]


def keelson(config, *args):
    return subprocess.run(command_line(config, *args), capture_output=True, text=True)


def visible(config):
    return sorted(name for name in os.listdir(config.directory) if name != ".lock")


def open_backup(path, tmp_path, identity=""):
    return verification.open_backup(
        Path(path), tmp_path / "opened", name="lab", cluster_id=None, identity=identity, age_program=tool("age")
    )


def test_the_command_drills_encrypts_and_lists_and_stock_tools_read_the_result(host, live, tmp_path):
    identity, recipient = age_pair()
    config = host(recipients=[recipient], directory=str(tmp_path / "my backups"))
    done = keelson(config, "backup", "--drill", "--json")
    assert done.returncode == 0, done.stderr
    outcome = json.loads(done.stdout)
    counts = outcome["drill"]["counts"]
    assert (counts["secrets"], counts["pods"], counts["nodes"], counts["services"]) == (MORE_SECRETS + 1, 3, 0, 1)
    path = Path(outcome["path"])
    assert visible(config) == [path.name, f"{path.name}.json"]
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert b"PRIVATE KEY" not in path.read_bytes()
    assert str(path) in keelson(config, "backups").stdout

    page = (Path(__file__).parents[2] / "docs/backup-format.md").read_text()
    recipe = page.partition("```sh\n")[2].partition("```")[0]
    (tmp_path / "identity.txt").write_text(identity)
    environment = {"PATH": f"{Path(tool('age')).parent}:{os.environ['PATH']}", "BACKUP": str(path)}
    subprocess.run(["bash", "-eo", "pipefail", "-c", recipe], cwd=tmp_path, env=environment, check=True)
    assert keys.read(tmp_path / "unpacked/kubernetes") == keys.read(config.kubernetes)
    with Cluster(tmp_path / "by-hand") as by_hand:
        (tmp_path / "unpacked/etcd-data").rename(by_hand.data_dir())
        assert by_hand.start().contents("/registry/secrets") == live.contents("/registry/secrets") != {}


def test_keys_rotated_since_the_backup_are_merged_and_do_not_open_a_bare_snapshot(host, tmp_path):
    config, rotated = host(), make_keys(tmp_path / "rotated")
    opened = open_backup(create.back_up(config).path, tmp_path)
    proof = verification.prove(opened, config.programs, rotated)
    assert proof.changed_keys == ["encryption.yaml"]
    assert proof.drill.counts["secrets"] == MORE_SECRETS + 1

    bare = open_backup(shutil.copy(opened.snapshot, tmp_path / "bare.db"), tmp_path)
    assert bare.manifest is None
    with pytest.raises(Failure, match="bare snapshot holds no keys"):
        verification.prove(bare, config.programs, tmp_path / "blank")
    with pytest.raises(Failure, match="cannot be decrypted"):
        verification.prove(bare, config.programs, rotated)
    assert verification.prove(bare, config.programs, config.kubernetes).changed_keys == []


def test_an_etcd_without_the_canary_fails_the_drill_and_is_no_bare_snapshot_of_ours(live, tmp_path):
    with Cluster(tmp_path / "other") as other:
        config = config_for(other.start(), live.directory / "kubernetes", tmp_path)
        with pytest.raises(Failure, match="holds no cluster under /registry"):
            create.back_up(replace(config, drill=True))
        other.ctl.run("put", "/registry/namespaces/kube-system", json.dumps(NAMESPACE))
        with pytest.raises(Failure, match="found no Secret kube-system/keelson-canary"):
            create.back_up(replace(config, drill=True))
        assert visible(config) == []
        snapshot.save(other.ctl, tool("etcdutl"), tmp_path / "other.db")
    with pytest.raises(Failure, match="nothing shows that it is of this cluster"):
        verification.prove(open_backup(tmp_path / "other.db", tmp_path), config.programs, config.kubernetes)


def definition(plural, conversion):
    version = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": {"type": "object"}}}
    names = {"plural": plural, "singular": plural[:-1], "kind": plural[:-1].title(), "listKind": plural.title()}
    spec = {"group": "example.com", "names": names, "scope": "Cluster", "versions": [version], "conversion": conversion}
    conditions = [{"type": each, "status": "True"} for each in ("NamesAccepted", "Established")]
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.example.com", "uid": plural},
        "spec": spec,
        "status": {"acceptedNames": names, "conditions": conditions, "storedVersions": ["v1"]},
    }


def test_a_rehearsal_takes_the_clusters_flags_and_files_and_reads_custom_resources_too(live, tmp_path, monkeypatch):
    kubernetes, log = live.directory / "kubernetes", tmp_path / "the real audit.log"
    policy = json.dumps({"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": [{"level": "Metadata"}]})
    flags = {
        "etcd-servers": "https://192.0.2.1:2379",
        "encryption-provider-config": kubernetes / "encryption.yaml",
        "service-account-key-file": kubernetes / "pki/sa.pub",
        "service-account-signing-key-file": kubernetes / "pki/sa.key",
        "service-account-issuer": "https://kubernetes.default.svc",
        "enable-admission-plugins": "NodeRestriction,ValidatingAdmissionWebhook",
        "audit-policy-file": "/etc/not yet written.yaml",
        "audit-log-path": log,
    }
    words = [f"--{name}={value}" for name, value in flags.items()]
    command_lines = [([tool("kube-apiserver"), *words], "its setting")]
    order = rehearsal.Rehearsal({}, "the new version", command_lines, words, {flags["audit-policy-file"]: policy})
    webhook = {"clientConfig": {"url": "https://127.0.0.1:9"}, "conversionReviewVersions": ["v1"]}
    objects = {
        "namespaces/kube-system": NAMESPACE,
        "example.com/widgets/one": {"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "one"}},
        **{
            f"apiextensions.k8s.io/customresourcedefinitions/{plural}.example.com": definition(plural, conversion)
            for plural, conversion in (
                ("widgets", {"strategy": "None"}),
                ("gadgets", {"strategy": "Webhook", "webhook": webhook}),
            )
        },
    }
    with Cluster(tmp_path / "other") as other:
        config = replace(config_for(other.start(), kubernetes, tmp_path), etcd_prefix="/shop")
        monkeypatch.setattr(Binaries, "installed", lambda versions: config.programs)
        monkeypatch.setattr(sealing, "received", str.encode)
        for key, value in objects.items():
            other.ctl.run("put", f"/shop/{key}", json.dumps(value))

        said = create.back_up(config, upgrade=order).rehearsed
        assert said.endswith("Not read, as a webhook converts them: gadgets.example.com.") and not log.exists()
        made = visible(config)

        other.ctl.run("put", "/shop/example.com/widgets/two", "no JSON")
        with pytest.raises(Failure, match=r"The stored widgets\.example\.com cannot be read"):
            create.back_up(config, upgrade=order)
        gone = [([tool("kube-apiserver"), *words, "--insecure-port=0"], "its setting")]
        with pytest.raises(Failure, match=r"refuses its flags \(unknown flag: --insecure-port\): see its setting"):
            create.back_up(config, upgrade=replace(order, command_lines=gone))
        assert visible(config) == made


def test_a_database_is_whole_until_it_loses_a_page_that_is_in_use(live, tmp_path):
    assert storage.is_database_whole(str(live.data_dir()))
    database = tmp_path / "member/snap/db"
    snapshot.save(live.ctl, tool("etcdutl"), database)
    whole = database.read_bytes()[: -snapshot.TRAILER_BYTES]
    for content in (whole, whole[:-1], whole[:40000], whole[:100], b"", bytes(len(whole))):
        database.write_bytes(content)
        assert storage.is_database_whole(str(tmp_path)) == (content == whole)


def test_an_encrypted_backup_that_is_damaged_or_wrongly_keyed_is_refused(host, tmp_path):
    identity, recipient = age_pair()
    whole = Path(create.back_up(host(recipients=[recipient])).path).read_bytes()
    for data, given, complaint in (
        (whole, "", "no age identity was given"),
        (whole, age_pair()[0], "encrypted for other recipients"),
        (whole, recipient, "not a private key"),
        (whole, identity.strip()[:-1], "not a private key"),
        (whole[:-100], identity, "truncated or was altered"),
        (whole[:60], identity, "truncated or was altered"),
        (whole[:9000] + bytes([whole[9000] ^ 1]) + whole[9001:], identity, "truncated or was altered"),
    ):
        (tmp_path / "given.tar.age").write_bytes(data)
        with pytest.raises(Failure, match=complaint) as refusal:
            open_backup(tmp_path / "given.tar.age", tmp_path, given)
        assert "AGE-SECRET-KEY" not in str(refusal.value)
        assert not (tmp_path / "opened").exists()


def test_a_blank_host_restores_from_the_encrypted_s3_copy(host, live, s3, tmp_path):
    identity, recipient = age_pair()
    config = host(recipients=[recipient], store="s3:bucket/blank", rclone_config=s3)
    made = create.back_up(config)
    assert made.remote == f"s3:bucket/blank/backups/etcd/lab/{made.label.file}"
    remote = stores.Remote.of(config, "lab")
    torn = labels.file_name("lab", datetime.now(UTC) + timedelta(hours=1), encrypted=True)
    rclone(s3, "rcat", f"{remote}/{torn}", stdin=Path(made.path).read_bytes()[:1000])

    label = labels.newest(remote.labels(), str(remote), "lab", None)
    assert label == made.label
    as_saved_on_windows = "\ufeff" + identity.replace("\n", "\r\n")
    opened = open_backup(remote.fetch(label, tmp_path / "fetched"), tmp_path, as_saved_on_windows)
    assert opened.manifest.cluster == RECORD
    with Cluster(tmp_path / "new") as new:
        proof = verification.prove(opened, config.programs, tmp_path / "blank", new.data_dir())
        assert proof.drill.canary
        assert proof.changed_keys == list(layout.CLUSTER_KEYS)
        assert keys.read(proof.keys) == keys.read(config.kubernetes)
        membership = new.membership("etcd1", "token", verification.revision_bump(proof.snapshot.revision))
        snapshot.restore(tool("etcdutl"), opened.snapshot, new.data_dir(), membership)
        assert new.start().contents("/registry/pods") == live.contents("/registry/pods") != {}


def test_hosts_whose_timers_fire_together_leave_one_copy_a_period(host, s3):
    shared = {"store": "s3:bucket/timers", "rclone_config": s3, "allow_unencrypted": True, "keep": 1}
    hosts = [host(name, **shared) for name in ("cp1", "cp2", "cp3")]
    remote = stores.Remote.of(hosts[0], "lab")
    with ThreadPoolExecutor() as pool:
        made = list(pool.map(create.back_up, hosts, [True] * 3, [NOON.replace(microsecond=n) for n in range(3)]))
    (first,) = remote.labels()
    assert first in [outcome.label for outcome in made]
    assert create.back_up(hosts[1], True, NOON + timedelta(hours=1)).remote == f"{remote}/{first.file}"
    assert note.offsite(hosts[1].record) == NOON.timestamp()
    second = create.back_up(hosts[2], True, NOON + timedelta(days=1)).label
    assert rclone(s3, "lsf", str(remote)).stdout.decode().split() == [second.file, f"{second.file}.json"]

    restored = create.back_up(host("new", replace(RECORD, generation=1), **shared), True, NOON + timedelta(days=2))
    with pytest.raises(Failure, match="restored without it"):
        create.back_up(hosts[0], True, NOON + timedelta(days=3))
    assert remote.labels() == [restored.label]


def test_a_store_that_refuses_is_reported_and_the_local_copy_stays(host, s3):
    config = host(store="wrong:bucket", rclone_config=s3, allow_unencrypted=True)
    done = keelson(config, "backup")
    assert done.returncode == 1
    assert "is saved, but the store" in done.stderr
    assert "StatusCode: 403" in done.stderr
    assert len(visible(config)) == 2 and note.offsite(config.record) is None
    with pytest.raises(Failure, match="no complete backup of lab"):
        labels.newest(stores.Remote(tool("rclone"), s3, "s3:absent", "lab").labels(), "s3:absent", "lab", None)


def test_a_key_for_one_bucket_will_do_and_a_trial_leaves_nothing(s3, tmp_path):
    def store(name="s3:bucket/narrow", **options):
        remotes = configparser.ConfigParser()
        remotes.read(s3)
        remotes["s3"].update(access_key_id=seaweed.NARROW_KEY, **options)
        with open(tmp_path / "narrow.conf", "w") as file:
            remotes.write(file)
        return stores.Remote(tool("rclone"), file.name, name, "lab")

    assert store().try_out() == [] and not rclone(s3, "lsf", "--files-only", str(store())).stdout
    with pytest.raises(Failure, match="CreateBucket"):
        store(no_check_bucket="false").try_out()
    with pytest.raises(Failure, match="StatusCode: 403"):
        store("s3:another").try_out()


def test_failed_runs_keep_the_good_backups_and_retention_spares_other_clusters(host, tmp_path):
    config = host(keep_manual=2)
    namesake = host("other", replace(RECORD, id="decaf"), directory=config.directory)
    made = [create.back_up(each).label for each in (namesake, config, config, config)]
    assert stores.Directory(Path(config.directory)).labels() == [made[0], *made[2:]]
    before = visible(config)
    for broken, complaint in (
        (replace(config, endpoints=[f"https://{own_address()}:22300"]), "No healthy etcd member"),
        (replace(config, recipients=["age1mistyped"]), "age cannot encrypt"),
        (replace(config, kubernetes=str(tmp_path)), "lacks pki/ca.crt"),
    ):
        done = keelson(broken, "backup", "--scheduled")
        assert (done.returncode, visible(config)) == (1, before)
        assert complaint in done.stderr


def test_a_full_disk_leaves_nothing(host, tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=128k", "tmpfs", disk], check=True)
    try:
        config = host(directory=str(disk))
        with pytest.raises(Failure, match="0 MiB free"):
            create.back_up(config)
        assert visible(config) == []
    finally:
        subprocess.run(["umount", disk], check=True)


@pytest.mark.parametrize(("how", "left"), [(signal.SIGTERM, []), (signal.SIGKILL, [create.WORK])])
def test_a_run_killed_in_its_isolated_drill_leaves_no_backup_and_no_server(host, how, left):
    config = host()
    with subprocess.Popen(command_line(config, "backup", "--drill")) as process:

        def servers():
            try:
                children = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
                found = {Path(f"/proc/{child}/comm").read_text().strip(): child for child in children}
                return found["etcd"], found["kube-apiserver"]
            except (KeyError, OSError) as error:
                raise NotYet(repr(error)) from None

        children = wait_for("the drill's servers", servers, timeout=60, interval=0.01)
        (network,) = {os.readlink(f"/proc/{child}/ns/net") for child in children}
        process.send_signal(how)
    assert network != os.readlink("/proc/self/ns/net")
    assert visible(config) == left

    def gone():
        if any(os.path.exists(f"/proc/{child}/exe") for child in children):
            raise NotYet("one still runs")

    wait_for("the drill's servers to end", gone, timeout=30)
    name = create.back_up(config).label.file
    assert visible(config) == [name, f"{name}.json"]
