"""What the timers and `keelson status` are told of the cluster."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass

from .. import layout, record
from ..errors import Failure
from ..etcd.ctl import Etcdctl, as_root

PATH = f"{layout.CONFIG}/care.json"


@dataclass(frozen=True)
class Config:
    # This host's, as the inventory has it.
    name: str
    etcdctl: str
    # By host, the URLs of all of them.
    members: dict[str, str]
    api_servers: dict[str, str]
    etcd_quota: int
    # The seconds after which a backup is overdue. 0 without a schedule.
    backup_due: int
    # Likewise for a copy off the hosts. 0 if none is wanted.
    offsite_due: int = 0

    def etcd(self) -> Etcdctl:
        return as_root(self.etcdctl, list(self.members.values()))

    def dumps(self) -> str:
        return json.dumps({"format": record.FORMAT, **asdict(self)}, indent=1, sort_keys=True) + "\n"


def load() -> Config:
    stored = record.read_stored(PATH)
    if stored is None:
        raise Failure(f"{PATH} is missing or damaged. cluster.yml writes it on etcd and control-plane hosts.")
    return Config(**stored)
