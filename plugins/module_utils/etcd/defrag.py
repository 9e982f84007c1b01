"""Give a cluster's free space back, and bring it out of a full quota."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from ..errors import Failure
from ..host.changes import Changes
from ..waiting import NotYet, wait_for
from .ctl import Etcdctl, Status, as_root
from .quorum import Quorum

MEMBER_SECONDS = 900


@dataclass(frozen=True)
class _Reached:
    name: str
    ctl: Etcdctl
    status: Status


def defragment(ctl: Etcdctl, check: bool = False, only: Collection[str] = ()) -> dict[str, Any]:
    """Compact, defragment one member at a time with the leader last, then clear the space alarm.

    Any endpoint serves to find the members. Those that do not answer are named under `skipped`.
    `only` names the members to defragment, if not all.
    """
    if not ctl.has_quorum():
        raise Failure("etcd has no quorum, so it cannot be compacted. Bring its members back first.")
    alarms = {alarm.kind for alarm in ctl.alarms()}
    if "CORRUPT" in alarms:
        raise Failure("etcd has the CORRUPT alarm. Replace the damaged member or restore a backup first.")
    if alarms and only:
        raise Failure("etcd has the NOSPACE alarm, which takes every member to clear. Leave out node and --limit.")
    reached, skipped = _reach(ctl)
    # A member answers nothing while it is defragmented. Under the alarm, writes have stopped anyway.
    if skipped and not alarms and not Quorum(len(reached) + len(skipped)).is_met_by(len(reached) - 1):
        raise Failure(f"With {', '.join(skipped)} away, pausing another etcd member costs the quorum. Mend that first.")
    revision = max(member.status.revision for member in reached)
    reached = [member for member in reached if not only or member.name in only]
    if not reached:
        raise Failure(f"No voting etcd member named {' or '.join(only)} answers. Start it, or run cluster.yml.")
    done = []
    while reached:
        leader = reached[0].ctl.status().leader
        member = min(reached, key=lambda member: member.status.member_id == leader)
        reached.remove(member)
        if not check:
            _shrink(member, revision)
        sizes = {"size_before": member.status.db_size, "size_after": member.ctl.status().db_size}
        done.append({"name": member.name, **sizes})
    if alarms and not check:
        disarm(ctl)
    return {"changed": True, "members": done, "skipped": skipped, "alarms_cleared": sorted(alarms)}


def defrag(order: dict[str, Any], changes: Changes) -> dict[str, Any]:
    result = defragment(as_root(order["etcdctl"], order["endpoints"]), changes.check, order["only"])
    cautions = [f"The etcd member {name} does not answer, and was left out." for name in result["skipped"]]
    # To Ansible, `skipped` would say that the task was.
    return {"changed": True, "lines": lines(result, changes.check), "cautions": cautions}


def lines(result: dict[str, Any], check: bool) -> list[str]:
    """What `defragment` returned, in words."""
    told = [
        f"{member['name']}: {member['size_before'] / (1 << 20):.1f} MiB, "
        + ("would be defragmented." if check else f"now {member['size_after'] / (1 << 20):.1f} MiB.")
        for member in result["members"]
    ]
    return told + [f"The alarm {kind} {'would be' if check else 'is'} cleared." for kind in result["alarms_cleared"]]


def disarm(ctl: Etcdctl) -> bool:
    """Clear the alarms, if any, and prove that writes pass. A restore needs it: a snapshot carries its alarms."""
    if not ctl.alarms():
        return False
    ctl.run("alarm", "disarm")
    try:
        # Counts against the quota like any write, and leaves no key behind.
        ctl.run("lease", "grant", "1")
    except Failure as error:
        raise Failure(f"etcd still refuses writes. If its data alone fills the quota, raise that. {error}") from None
    return True


def _reach(ctl: Etcdctl) -> tuple[list[_Reached], list[str]]:
    reached, skipped = [], []
    for member in ctl.members():
        if member.is_learner:
            continue
        for url in member.client_urls:
            try:
                status = ctl.at(url).status()
            except Failure:
                continue
            if status.member_id == member.id:
                reached.append(_Reached(member.name, ctl.at(url), status))
                break
        else:
            skipped.append(member.name or member.id)
    if not reached:
        raise Failure(f"No etcd member answers at the client address that it advertises: {', '.join(skipped)}.")
    return reached, skipped


def _shrink(member: _Reached, revision: int) -> None:
    try:
        # Asked of each member, because the answer comes only when that member has finished compacting.
        member.ctl.run("compact", str(revision), "--physical", timeout=MEMBER_SECONDS)
    except Failure as error:
        if "has been compacted" not in str(error):
            raise
    member.ctl.run("defrag", timeout=MEMBER_SECONDS)

    def caught_up() -> None:
        if not member.ctl.has_quorum():
            raise NotYet("it answers no read")

    wait_for(f"etcd member {member.name} to serve again", caught_up, timeout=120)
