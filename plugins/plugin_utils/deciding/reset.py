"""The plan of `reset`."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any

from ...module_utils import layout
from ...module_utils.leaving.cleaning import Order
from ..parts.control_plane import APISERVER
from ..problems import Problems, listed
from ..spec import Cluster, Host
from . import checks, way_back
from .asking import Asked, Plan, left_out
from .servers import refuse_unlisted

DEED = "A reset removes Kubernetes from the host, and deletes its etcd data and its pods."


def plan(cluster: Cluster, asked: Asked, problems: Problems) -> Plan:
    checks.run(checks.RESET, cluster, problems)
    named = asked.hosts(cluster, problems)
    hosts = [host for host in named if host.in_reach]
    for host in hosts:
        # By its own record, which lets a stray host of another cluster be reset, and only on purpose.
        if host.seen.record:
            asked.require_confirmation(host.seen.record.name, DEED, problems, host.name)
    if not any(host.seen.record for host in hosts):
        name = cluster.settings.kube_cluster_name or asked.confirm or "yes"
        asked.require_confirmation(name, DEED, problems)
    if (unknown := [h.name for h in hosts if h.seen.record_is_lost and not h.seen.record]) and not asked.skips_backup:
        problems.refuse(
            f"It holds a cluster and has lost its record, so it cannot be backed up. {way_back.REMEDY}", *unknown
        )
    servers = [
        host for host in hosts if cluster.is_current(host) and not host.seen.parts.keys().isdisjoint(layout.SERVERS)
    ]
    if servers:
        refuse_unlisted(cluster, problems)
    _spare_the_cluster(cluster, named, problems)
    names, silent = listed(host.name for host in hosts), left_out(named)
    steps = {"clean": {host.name: cleaning(host, deletes_data=True) for host in hosts}}
    # Before an API server has been set up, a cluster holds nothing.
    is_used = any(cluster.is_current(host) and host.part(APISERVER).digest for host in cluster.hosts)
    if servers and is_used and not asked.skips_backup and _ends_it(cluster, named):
        steps["backup"] = way_back.plan(cluster, "reset", problems)
    return Plan(steps, f"To be reset: {names}.", [f"Reset: {names}.", *silent], not silent)


def cleaning(host: Host, deletes_data: bool) -> dict[str, Any]:
    """The settings serve for a part that never came up."""
    settings = host.settings
    data_dir = host.part("etcd").facts.get("data_dir", settings.etcd_data_dir)
    root = host.part("containerd").facts.get("root", settings.containerd_storage_dir)
    return asdict(Order(data_dir, root, settings.etcd_backup_directory, deletes_data))


def _ends_it(cluster: Cluster, named: list[Host]) -> bool:
    return {host.name for host in named} >= {host.name for host in cluster.servers}


def _spare_the_cluster(cluster: Cluster, named: list[Host], problems: Problems) -> None:
    """Resetting every server ends the cluster on purpose. Resetting some must not end it by accident."""
    names = {host.name for host in named}
    servers = [host for host in cluster.servers if cluster.is_current(host)]
    going, staying = ([host for host in servers if (host.name in names) == goes] for goes in (True, False))
    if not (cluster.stored and going) or _ends_it(cluster, named):
        return
    before, after = (sum(host.part("etcd").healthy for host in side) for side in (servers, staying))
    keys_before, keys_after = ({key for host in side for key in host.seen.keys} for side in (servers, staying))
    data_before, data_after = (any(map(cluster.holds_data, side)) for side in (servers, staying))
    loses_quorum = cluster.quorum.is_met_by(before) and not cluster.quorum.is_met_by(after)
    if loses_quorum or keys_before > keys_after or data_before > data_after:
        problems.refuse(
            "Without it the cluster loses etcd's quorum, or the last copy of its data or keys. "
            "Take it out with remove_node or, to end the cluster, reset every etcd and control-plane host.",
            *(host.name for host in going),
        )
