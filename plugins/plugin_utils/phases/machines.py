"""The first phase: the system, containerd, and the downloads of all later phases."""

from __future__ import annotations

from ...module_utils.record import FORMING
from ..checks import machines
from ..cluster.spec import Host
from ..components import work
from ..components.assembly import ROLES
from . import steps
from .plan import ClusterPlan

PREREQUISITES = {
    "pki": ("host",),
    "etcd": ("host", "pki"),
    "control_plane": ("host", "pki", "etcd"),
    "node": ("host", "containerd", "pki", "control_plane"),
}


def check(plan: ClusterPlan, host: Host) -> None:
    """What only the host's parts can tell."""
    parts, cluster = plan.parts[host.name], plan.cluster
    machines.check_ports(host, [part for role in plan.roles for part in parts.get(role, ())], plan.problems)
    needed = {first for role in plan.roles if parts.get(role) for first in PREREQUISITES.get(role, ())}
    unfinished = {"pki": not cluster.is_current(host), "etcd": cluster.record.state == FORMING}
    lacking = [
        role
        for role in ROLES
        if role in needed.difference(plan.roles)
        and (unfinished.get(role) or not all(host.part(part.name).digest for part in parts[role]))
    ]
    if lacking:
        plan.problems.refuse(f"It still lacks {', '.join(lacking)}. Add those to the tags or roles.", host.name)


def add_to(plan: ClusterPlan) -> None:
    for host in plan.hosts:
        if "host" in plan.roles:
            plan.assign("host", host, steps.HOST_START)
        if "containerd" in plan.roles and host.has_foreign_runtime:
            if parts := plan.parts[host.name]["containerd"]:
                plan[steps.RUNTIME_TAKEOVER][host.name] = work.converging(host, parts)
        elif "containerd" in plan.roles:
            plan.assign("containerd", host, steps.CONTAINERD_START, steps.CONTAINERD_ROLL)
        # A part that starts now brings its own.
        starting = "containerd" if host.name in plan[steps.CONTAINERD_START] else ""
        later = [own for role, own in plan.parts[host.name].items() if role in plan.roles and role != starting]
        if order := work.staging(host, [part for own in later for part in own]):
            plan[steps.DOWNLOAD][host.name] = order
