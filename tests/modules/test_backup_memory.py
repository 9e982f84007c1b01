"""A large database passes through a backup and a restore in little memory. Run with -s to see the figures."""

import base64
import json
import os
import shutil
import ssl
import subprocess
import sys
import time
from dataclasses import replace
from http.client import HTTPSConnection
from pathlib import Path

import pytest

from tests.modules.etcd_cluster import Cluster, tool
from tests.modules.test_backup import age_pair, command_line, config_for, make_keys

MOST_MIB = 200
COLLECTIONS = Path(__file__).parents[2] / "collections"
RESTORE = """
import sys
from pathlib import Path
from ansible_collections.keelson.k8s.plugins.module_utils.restore import verification
from ansible_collections.keelson.k8s.plugins.module_utils.etcd import snapshot

source, identity, work, age, etcdutl = map(Path, sys.argv[1:])
opened = verification.open_backup(
    source, work / "opened", name="lab", cluster_id=None, identity=identity.read_text(), age_program=str(age)
)
member = snapshot.Membership("a", ["http://127.0.0.1:2380"], "a=http://127.0.0.1:2380", "token", 1000)
snapshot.restore(str(etcdutl), opened.snapshot, work / "data", member)
"""


def grow(cluster, start_mib, end_mib):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_verify_locations(cluster.cert)
    context.load_cert_chain(cluster.cert, cluster.key)
    connection = HTTPSConnection(cluster.address, cluster.port("etcd1"), context=context, timeout=60)
    value = base64.b64encode(os.urandom(1 << 20)).decode()
    for number in range(start_mib, end_mib):
        key = base64.b64encode(f"key{number}".encode()).decode()
        connection.request("POST", "/v3/kv/put", json.dumps({"key": key, "value": value}))
        response = connection.getresponse()
        assert response.status == 200, response.read()
        response.read()
    connection.close()


def measure(argv):
    """Seconds taken, and each program's peak resident MiB as sampled while it ran."""
    peaks, started = {}, time.monotonic()
    with subprocess.Popen(argv, env={**os.environ, "PYTHONPATH": str(COLLECTIONS)}) as process:
        while process.poll() is None:
            try:
                children = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
                for pid in (process.pid, *children):
                    status = dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
                    name = "ours" if pid == process.pid else status["Name"].strip()
                    # etcdutl maps the database, and pages of the file cache are no memory of its own.
                    used = status["RssAnon" if name == "etcdutl" else "VmHWM"]
                    peaks[name] = max(peaks.get(name, 0), int(used.split()[0]) >> 10)
            except (OSError, KeyError):
                pass
            time.sleep(0.02)
    assert process.returncode == 0
    return round(time.monotonic() - started, 1), peaks


@pytest.mark.slow
def test_two_gibibytes_pass_in_bounded_memory(tmp_path):
    identity, recipient = age_pair()
    (tmp_path / "identity").write_text(identity)
    (tmp_path / "rclone.conf").write_text("[disk]\ntype = local\n")
    kubernetes = make_keys(tmp_path / "kubernetes")
    try:
        with Cluster(tmp_path / "etcd", 1, [f"--quota-backend-bytes={4 << 30}", "--snapshot-count=100"]) as cluster:
            cluster.start()
            for start, end in ((0, 512), (512, 2048)):
                grow(cluster, start, end)
                work = tmp_path / "work"
                config = replace(
                    config_for(cluster, kubernetes, work),
                    recipients=[recipient],
                    store=f"disk:{work}/store",
                    rclone_config=str(tmp_path / "rclone.conf"),
                )
                backup = measure(command_line(config, "backup"))
                (made,) = work.glob("store/backups/etcd/lab/*.age")
                arguments = [made, tmp_path / "identity", work, tool("age"), tool("etcdutl")]
                restore = measure([sys.executable, "-c", RESTORE, *arguments])
                print(f"{end} MiB: backup {backup}, restore {restore}")
                assert (work / "data/member/snap/db").stat().st_size > end << 20
                assert max(*backup[1].values(), *restore[1].values()) < MOST_MIB
                shutil.rmtree(work)
    finally:
        shutil.rmtree(tmp_path)
