"""The plan of `maintain`."""

from __future__ import annotations

from ...module_utils.kube.draining import MAINTENANCE
from ..parts.control_plane import APISERVER
from ..problems import Problems, listed
from ..spec import Cluster
from . import checks, gates, turns
from .asking import Asked, Plan, left_out


def plan(cluster: Cluster, asked: Asked, problems: Problems) -> Plan:
    checks.run(checks.MAINTAIN, cluster, problems)
    named = asked.hosts(cluster, problems)
    if strangers := [host.name for host in named if host.observation and not cluster.is_current(host)]:
        problems.refuse("It is not in the cluster yet. Run cluster.yml first, or leave it out.", *strangers)
    hosts = turns.in_order(cluster, [host for host in named if host.in_reach], MAINTENANCE)
    api = next(iter(cluster.serving), None)
    if not api and any(turns.is_drained(cluster, host) for host in hosts):
        problems.refuse("No API server is ready, so no node can be drained. Run cluster.yml, which mends them.")
    for host in hosts:
        needed = {name for name, has in (("etcd", host.is_etcd), (APISERVER, host.is_control_plane)) if has}
        if needed - gates.of_host(cluster, host).keys():
            problems.warn("The cluster has too few servers to do without it: the API pauses if it reboots.", host.name)
        others = sum(each is not host for each in cluster.healthy_members)
        if host in cluster.healthy_members and cluster.quorum.can_spare_one and not cluster.quorum.is_met_by(others):
            problems.warn("As things are, etcd has no quorum without it, and the run stops at its turn.", host.name)
    names, silent = listed(host.name for host in hosts), left_out(named)
    steps = turns.plan(cluster, hosts, MAINTENANCE, api, problems)
    return Plan(steps, f"One at a time: {names}.", [f"Back in service: {names}.", *silent], not silent)
