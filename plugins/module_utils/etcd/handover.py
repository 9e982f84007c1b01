"""Take a member down with the least pause for its clients."""

from __future__ import annotations

from contextlib import suppress

from .. import commands
from ..errors import Failure
from ..host import systemd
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
        if commands.run(["systemctl", "show", "--value", "--property=MainPID", unit]).strip() != "0":
            raise NotYet("it still runs")

    systemd.control("stop", "--no-block", unit)
    try:
        wait_for(f"{unit} to stop", stopped, GRACE_SECONDS, 0.1)
    except Failure:
        commands.attempt(["systemctl", "kill", "--signal=KILL", unit])
