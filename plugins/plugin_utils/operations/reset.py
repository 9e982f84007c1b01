"""reset.yml: hosts go back to how they were, and a cluster ends only as a whole."""

from __future__ import annotations

from dataclasses import asdict, replace
from typing import Any

from ...module_utils import layout
from ...module_utils.reset.cleanup import Cleanup
from ..actions import Action
from ..checks import checklist
from ..checks.servers import refuse_unlisted
from ..cluster import survey
from ..cluster.spec import Cluster, Host
from ..components.control_plane import APISERVER
from ..phases import backups, steps
from ..phases.plan import Plan
from ..problems import Problems, listed
from ..settings.arguments import ResetArguments
from .request import Request, left_out, read

DEED = "A reset removes Kubernetes from the host, and deletes its etcd data and its pods."


def decide(action: Action) -> Plan:
    # It goes by the hosts' records, and a wrong inventory may be the very reason for it.
    found = replace(survey.take(action), problems=Problems())
    return make_plan(found.cluster, read(action, found, ResetArguments), found.problems)


def make_plan(cluster: Cluster, request: Request, problems: Problems) -> Plan:
    checklist.run(checklist.RESET, cluster, problems)
    named = request.hosts(cluster, problems)
    hosts = [host for host in named if host.in_reach]
    for host in hosts:
        # By its own record, which lets a stray host of another cluster be reset, and only on purpose.
        if host.seen.record:
            request.require_confirmation(host.seen.record.name, DEED, problems, host.name)
    if not any(host.seen.record for host in hosts):
        name = cluster.settings.kube_cluster_name or request.confirm or "yes"
        request.require_confirmation(name, DEED, problems)
    if (unknown := [h.name for h in hosts if h.seen.record_is_lost and not h.seen.record]) and not request.skips_backup:
        problems.refuse(
            f"It holds a cluster and has lost its record, so it cannot be backed up. {backups.REMEDY}", *unknown
        )
    servers = [
        host for host in hosts if cluster.is_current(host) and not host.seen.parts.keys().isdisjoint(layout.SERVERS)
    ]
    if servers:
        refuse_unlisted(cluster, problems)
    _spare_the_cluster(cluster, named, problems)
    names, silent = listed(host.name for host in hosts) or "no host", left_out(named)
    plan = Plan(problems, [f"To be reset: {names}."], [f"Reset: {names}.", *silent], complete=not silent)
    plan[steps.CLEAN] = {host.name: cleaning(host, deletes_data=True) for host in hosts}
    # Before an API server has been set up, a cluster holds nothing.
    is_used = any(cluster.is_current(host) and host.part(APISERVER).digest for host in cluster.hosts)
    if servers and is_used and not request.skips_backup and _ends_it(cluster, named):
        plan[steps.RESET_BACKUP] = backups.way_back(cluster, "reset", problems)
    return plan


def cleaning(host: Host, deletes_data: bool) -> dict[str, Any]:
    """The settings serve for a part that never came up."""
    settings = host.settings
    data_dir = host.part("etcd").facts.get("data_dir", settings.etcd_data_dir)
    root = host.part("containerd").facts.get("root", settings.containerd_storage_dir)
    return asdict(Cleanup(data_dir, root, settings.etcd_backup_directory, deletes_data))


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
