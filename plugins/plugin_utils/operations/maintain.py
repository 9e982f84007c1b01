"""maintain.yml: each host in turn is drained, patched, rebooted and checked."""

from __future__ import annotations

from ...module_utils.kube.drains import MAINTENANCE
from ..actions import Action
from ..checks import checklist
from ..cluster import gates, survey
from ..cluster.spec import Cluster
from ..components.control_plane import APISERVER
from ..phases import maintenance
from ..phases.plan import Plan
from ..problems import Problems, listed
from .request import Request, left_out, read


def decide(action: Action) -> Plan:
    found = survey.take(action)
    return make_plan(found.cluster, read(action, found), found.problems)


def make_plan(cluster: Cluster, request: Request, problems: Problems) -> Plan:
    checklist.run(checklist.MAINTAIN, cluster, problems)
    named = request.hosts(cluster, problems)
    if strangers := [host.name for host in named if host.observation and not cluster.is_current(host)]:
        problems.refuse("It is not in the cluster yet. Run cluster.yml first, or leave it out.", *strangers)
    hosts = maintenance.in_order(cluster, [host for host in named if host.in_reach], MAINTENANCE)
    api = next(iter(cluster.serving), None)
    if not api and any(maintenance.is_drained(cluster, host) for host in hosts):
        problems.refuse("No API server is ready, so no node can be drained. Run cluster.yml, which mends them.")
    for host in hosts:
        needed = {name for name, has in (("etcd", host.is_etcd), (APISERVER, host.is_control_plane)) if has}
        if needed - gates.of_host(cluster, host).keys():
            problems.warn("The cluster has too few servers to do without it: the API pauses if it reboots.", host.name)
        others = sum(each is not host for each in cluster.healthy_members)
        if host in cluster.healthy_members and cluster.quorum.can_spare_one and not cluster.quorum.is_met_by(others):
            problems.warn(
                "As things are, etcd has no quorum without it, and the run stops when it comes to it.", host.name
            )
    names, silent = listed(host.name for host in hosts) or "no host", left_out(named)
    plan = Plan(problems, [f"One at a time: {names}."], [f"Back in service: {names}.", *silent], complete=not silent)
    plan.api = api.name if api else ""
    maintenance.add_to(plan, cluster, hosts, MAINTENANCE)
    return plan
