"""A real S3 server on the lab's workstation, and an age key pair. Import the fixture `s3` into a test's module."""

from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest

from lab.layout import WORKSTATION
from tests import seaweed
from tests.cluster.site import Site, eventually

STORE = "s3:bucket"
BACKUPS = f"{STORE}/backups/etcd/lab"


@dataclass(frozen=True)
class S3:
    site: Site
    remote: dict
    identity: Path
    recipient: str

    @property
    def settings(self):
        """For backups. A restore also needs `identity` as etcd_backup_identity."""
        return {
            "etcd_backup_store": STORE,
            "etcd_backup_rclone_config": {"s3": self.remote},
            "etcd_backup_recipients": [self.recipient],
        }

    def rclone(self, *words, stdin=""):
        remote = {f"RCLONE_CONFIG_S3_{name.upper()}": value for name, value in self.remote.items()}
        impatient = ("--config=", "--quiet", "--retries=1", "--low-level-retries=1")
        return self.site.run("rclone", *impatient, *words, stdin=stdin, env=remote).output

    def ready(self):
        """The server idles for a quarter of a minute before it takes data, so call this as late as may be."""
        eventually("S3 to take data", lambda: self.rclone("rcat", f"{STORE}/ready", stdin="x" * 100_000) == "")
        return self

    def backups(self):
        return sorted(self.rclone("lsf", "--include=*.tar", "--include=*.tar.age", BACKUPS).split())


@pytest.fixture
def s3(cluster, tmp_path_factory):
    with serving(cluster, tmp_path_factory.mktemp("s3")) as server:
        yield server


@contextmanager
def serving(site, directory):
    words, remote = seaweed.prepare(directory, WORKSTATION)
    identity = directory / "identity.txt"
    site.run("age-keygen", "-o", identity)
    recipient = site.run("age-keygen", "-y", identity).output.strip()
    with Site(directory).serving("weed", *words):
        yield S3(site, remote, identity, recipient)
