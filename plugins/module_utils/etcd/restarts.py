"""What a member's restart has to mind: its clients, and the point after which an old version cannot start again."""

from __future__ import annotations

import json
from contextlib import suppress
from dataclasses import dataclass

from .. import commands, https, layout
from ..errors import Failure
from ..host import processes, systemd
from ..waiting import NotYet, wait_for
from .ctl import as_root

GRACE_SECONDS = 1


def step_down(etcdctl: str, client_url: str) -> str:
    """If the member leads, have the most advanced other voter lead. Returns its name; empty if nothing was done."""
    own = as_root(etcdctl, [client_url])
    status = own.status()
    if status.leader != status.member_id:
        return ""
    heirs = []
    for member in own.members():
        if member.id != status.member_id and member.client_urls and not member.is_learner:
            with suppress(Failure):
                heirs.append((own.at(*member.client_urls).status().raft_index, member.name, member.id))
    if not heirs:
        return ""
    _, name, heir = max(heirs)
    own.run("move-leader", heir)
    return name


def stop_promptly(unit: str) -> None:
    """etcd answers what it has begun, and then takes no request for ten seconds while it waits for watches to end.

    An API server never ends them. Every acknowledged write is in the log, so nothing is lost by cutting that short.
    """

    def stopped() -> None:
        if processes.of_unit(unit):
            raise NotYet("it still runs")

    systemd.control("stop", "--no-block", unit)
    try:
        wait_for(f"{unit} to stop", stopped, GRACE_SECONDS, 0.1)
    except Failure:
        commands.attempt(["systemctl", "kill", "--signal=KILL", unit])


@dataclass(frozen=True)
class OneWay:
    minor: str
    client_urls: list[str]
    backups: str

    def is_passed(self) -> bool:
        """The cluster takes the new version once its last member has started with it."""
        for url in self.client_urls:
            with suppress(NotYet):
                status, body = https.request(f"{url}/version", layout.ETCD_CA, layout.ETCD_CLIENT)
                if status == 200 and json.loads(body)["etcdcluster"].startswith(f"{self.minor}."):
                    return True
        return False

    @property
    def advice(self) -> str:
        return (
            f"etcd cannot go back once all members have started as {self.minor}. Mend the cause and run again, or "
            f"restore the backup from before the upgrade, which is in {self.backups} on the control-plane hosts."
        )
