"""The steps of `remove_node` and `reset`, each on the host that the plan names."""

from __future__ import annotations

from typing import Any

from ..etcd import member, restarts
from ..etcd.ctl import as_root
from ..host import systemd
from ..host.changes import Changes
from ..kube import ingress, leftovers, roster
from ..kube.api import Api
from ..waiting import wait_for
from . import cleanup


def withdraw(order: dict[str, Any], changes: Changes) -> None:
    """On the host that leaves. Its etcd runs on, as a cluster of two needs its vote for the removal."""
    units = [name for name, unit in systemd.units(order["units"]).items() if unit.running]
    if units and changes.make(f"stop {', '.join(units)}"):
        systemd.control("stop", *units)
    if order["member"] and not changes.check and (heir := restarts.step_down(**order["member"])):
        changes.make(f"hand the lead to {heir}")


def forget(order: dict[str, Any], changes: Changes) -> None:
    """On a control-plane host that stays."""
    ctl = as_root(order["etcdctl"], order["endpoints"])
    for peer_url in order["members"]:
        if changes.make(f"remove the member at {peer_url} from etcd"):
            member.remove(ctl, peer_url, order["timeout"])
    api = Api(order["url"])
    wait_for("the API server to delete Nodes", lambda: leftovers.remove_nodes(api, order["nodes"], changes), 60)
    roster.strike(api, order["nodes"], changes)
    ingress.follow_nodes(api, changes)


def clean(order: cleanup.Cleanup, changes: Changes) -> dict[str, list[str]]:
    return {"host_lines": cleanup.clean(order, changes)}
