"""What `keelson backup` is told by its configuration file."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from .. import layout
from ..decoder import decode
from ..errors import Failure
from ..etcd.ctl import Etcdctl
from ..record import USUAL_PREFIX
from . import labels

FORMAT = 1
PATH = f"{layout.CONFIG}/backup.json"
DIRECTORY = "/var/backups/keelson"
KEPT_OF_AN_OPERATION = 4
# A remote of the configuration file. An inline one would put its credentials in the process list.
REMOTE = re.compile(r"\w[\w.+@ -]*:(?!//).*")


@dataclass(frozen=True)
class Binaries:
    etcd: str
    etcdctl: str
    etcdutl: str
    kube_apiserver: str
    age: str = "age"
    rclone: str = "rclone"

    @classmethod
    def installed(cls, versions: Mapping[str, str], age: str = "age", rclone: str = "rclone") -> Binaries:
        etcd, etcdctl, etcdutl = (
            layout.binary("etcd", versions["etcd"], name) for name in ("etcd", "etcdctl", "etcdutl")
        )
        kube_apiserver = layout.binary("kubernetes", versions["kubernetes"], "kube-apiserver")
        return cls(etcd, etcdctl, etcdutl, kube_apiserver, age, rclone)


@dataclass(frozen=True)
class Config:
    # The name is that of the stored format.
    programs: Binaries
    # Tried in order.
    endpoints: Sequence[str]
    ca: str = layout.ETCD_CA
    cert: str = f"{layout.ETCD_CLIENT}.crt"
    key: str = f"{layout.ETCD_CLIENT}.key"
    directory: str = DIRECTORY
    # An rclone remote, NAME:PATH, that gets a copy. Empty for none.
    store: str = ""
    rclone_config: str = f"{layout.CONFIG}/rclone.conf"
    # age or SSH public keys.
    recipients: Sequence[str] = ()
    allow_unencrypted: bool = False
    # How many scheduled backups, and for how many days, the directory and the store each keep. 0 sets no limit.
    keep: int = 7
    keep_days: int = 0
    keep_manual: int = 0
    # The shortest gap between scheduled runs. The store gets one scheduled copy in each.
    period_seconds: int = 86400
    # That of the schedule. Empty for the host's own.
    time_zone: str = ""
    drill: bool = False
    etcd_prefix: str = USUAL_PREFIX
    kubernetes: str = layout.KUBERNETES
    record: str = layout.CLUSTER_RECORD

    def __post_init__(self) -> None:
        if isinstance(self.endpoints, str) or isinstance(self.recipients, str):
            raise Failure("The backup's endpoints and recipients must be lists.")
        if self.store and not REMOTE.fullmatch(self.store):
            raise Failure("The backup store must be NAME:PATH, where NAME is a remote in rclone's configuration file.")
        if any("AGE-SECRET-KEY" in text.upper() or "PRIVATE KEY" in text for text in self.recipients):
            raise Failure("A backup recipient is a private key. Give its public key, which `age-keygen -y` prints.")
        if self.store and not self.recipients and not self.allow_unencrypted:
            raise Failure(
                f"A backup holds the cluster's keys and would reach {self.store} unencrypted. "
                "Set etcd_backup_recipients, or allow unencrypted copies."
            )
        for name, least in (("keep", 0), ("keep_days", 0), ("keep_manual", 0), ("period_seconds", 1)):
            if getattr(self, name) < least:
                raise Failure(f"The backup's {name} is {getattr(self, name)}. It must be {least} or more.")

    def limits(self, kind: str) -> tuple[int, int]:
        """The count and the days for a kind of backup."""
        own = {labels.SCHEDULED: (self.keep, self.keep_days), labels.MANUAL: (self.keep_manual, 0)}
        return own.get(kind, (KEPT_OF_AN_OPERATION, 0))

    @property
    def period(self) -> labels.Period:
        return labels.Period(self.period_seconds, self.time_zone)

    def etcdctl(self) -> Etcdctl:
        return Etcdctl(self.programs.etcdctl, self.endpoints, self.ca, self.cert, self.key)

    def dumps(self) -> str:
        return json.dumps({"format": FORMAT, **asdict(self)}, indent=1, sort_keys=True) + "\n"


def load(path: str | Path = PATH) -> Config:
    try:
        stored = json.loads(Path(path).read_bytes())
        found = stored.pop("format")
        if found != FORMAT:
            raise Failure(f"{path} has format {found}, from another release of keelson.k8s. Run cluster.yml.")
        return decode(Config, stored)
    except FileNotFoundError:
        raise Failure(f"{path} is missing. cluster.yml writes it on control-plane hosts.") from None
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise Failure(f"{path} is damaged ({error}). Run cluster.yml to write it again.") from None
