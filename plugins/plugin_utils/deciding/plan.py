"""The plan of `cluster.yml`: every check first, then the steps of each role."""

from __future__ import annotations

from collections.abc import Callable, Collection
from functools import partial

from ...module_utils.host.part import Part
from ...module_utils.record import FORMING
from ..addons import registry
from ..parts import backup, bridge, care, containerd, control_plane, etcd, node, pki
from ..parts import host as host_parts
from ..problems import Problems, listed
from ..spec import Cluster, Host
from . import (
    addon_steps,
    addressing,
    api_steps,
    causes,
    checks,
    fencing,
    keyring,
    membership,
    node_steps,
    preflight,
    preview,
    server_steps,
    supplies,
    turns,
    upgrade_steps,
    work,
)
from .draft import Draft, Steps

ROLES = ("host", "containerd", "pki", "etcd", "control_plane", "node", "addons")
# These prepare a machine, and need no cluster.
MACHINE_ROLES = frozenset(("host", "containerd"))
PREREQUISITES = {
    "pki": ("host",),
    "etcd": ("host", "pki"),
    "control_plane": ("host", "pki", "etcd"),
    "node": ("host", "containerd", "pki", "control_plane"),
}


def parts_of(cluster: Cluster, host: Host, seats: dict[str, bridge.Seat]) -> dict[str, list[Part]]:
    """All that belongs on a host, by role."""
    network = [bridge.part(host, seats)] if host.is_node and host.node_name in seats else []
    return {
        "host": host_parts.parts(cluster, host),
        "containerd": containerd.parts(cluster, host),
        "pki": pki.parts(cluster, host),
        "etcd": etcd.parts(cluster, host),
        "control_plane": control_plane.parts(cluster, host),
        # Set up by the role control_plane, but in a step of its own, which restarts no component.
        "care": care.parts(cluster, host),
        "node": [node.balancer(cluster, host), *network, node.kubelet(cluster, host)] if host.is_node else [],
    }


class Planner:
    def __init__(
        self,
        cluster: Cluster,
        roles: Collection[str],
        problems: Problems,
        operation: str = checks.CLUSTER,
        confirm: str = "",
    ) -> None:
        self.restoring = operation == checks.AFTER_RESTORE
        self.clustered = not MACHINE_ROLES.issuperset(roles)
        cluster, self.first = fencing.decide(cluster, problems) if self.clustered else (cluster, {})
        self.cluster, self.roles, self.problems = cluster, roles, problems
        # For the end of the run.
        self.notes: list[str] = []
        checks.run(operation if self.clustered else checks.MACHINES, cluster, problems, roles, confirm)
        self.members = membership.decide(cluster, problems) if self.clustered else membership.Membership()
        self.handover = (
            keyring.decide(cluster, problems, self.members.is_lost) if self.clustered else keyring.Handover()
        )

    def plan(self, template: Callable[[str], str]) -> Steps:
        """Raises with every problem, if there is one."""
        cluster, roles, problems = self.cluster, self.roles, self.problems
        bridged = cluster.settings.kube_network_plugin == "bridge" and not problems.errors
        self.seats = seats = bridge.seats(cluster, problems) if bridged else {}
        described = [host for host in cluster.hosts if host.observation and host.interface]
        tracer = causes.Tracer(cluster, partial(parts_of, seats=seats))
        self.parts = {host.name: tracer.traced(host) for host in described}
        draft = Draft(cluster, roles, problems, self.parts)
        for host in (host for host in described if host.in_reach):
            _check_host(draft, host)
        if not problems.errors:
            supplies.plan(draft, template, self.restoring)
        problems.stop_if_any()
        draft.steps.update(self.first)
        _plan_machines(draft)
        if self.clustered:
            draft.steps["reach"] = addressing.probes(cluster)
        draft.steps["ask"] = dict.fromkeys([*draft.steps["reach"], *draft.steps["obtain"]])
        if "pki" in roles:
            server_steps.plan_keys(draft, self.handover)
        if "etcd" in roles:
            server_steps.plan_etcd(draft, self.members)
        if "control_plane" in roles:
            server_steps.plan_control_plane(draft)
        if self.clustered and not self.restoring:
            upgrade_steps.plan(draft)
        desk = api_steps.open_desk(draft) if {"node", "addons"}.intersection(roles) else None
        if desk and "node" in roles:
            node_steps.plan(draft, desk, seats)
            turns.plan_upgrade(draft, desk.api)
        if desk and "addons" in roles:
            addon_steps.plan(draft, desk, template)
            self.notes += registry.notes(cluster)
        if cluster.record.state == FORMING and "addons" in roles and backup.stays_on_hosts(cluster.settings):
            self.notes.append("Backups stay on the hosts until you run etcd_backup or set a remote etcd_backup_store.")
        self.notes += _left_alone(draft)
        problems.stop_if_any()
        self.preview = preview.of_hosts(draft)
        return {step: orders for step, orders in draft.steps.items() if orders}


def _check_host(draft: Draft, host: Host) -> None:
    parts, cluster = draft.parts[host.name], draft.cluster
    preflight.check_ports(host, [part for role in draft.roles for part in parts.get(role, ())], draft.problems)
    needed = {first for role in draft.roles if parts.get(role) for first in PREREQUISITES.get(role, ())}
    unfinished = {"pki": not cluster.is_current(host), "etcd": cluster.record.state == FORMING}
    lacking = [
        role
        for role in ROLES
        if role in needed.difference(draft.roles)
        and (unfinished.get(role) or not all(host.part(part.name).digest for part in parts[role]))
    ]
    if lacking:
        draft.problems.refuse(f"It still lacks {', '.join(lacking)}. Add those to the tags or roles.", host.name)


def _plan_machines(draft: Draft) -> None:
    for host in draft.hosts:
        for role in (role for role in draft.parts[host.name] if role in draft.roles):
            if role in MACHINE_ROLES:
                draft.assign(role, host)
            order = work.staging(host, draft.parts[host.name][role])
            if order and host.name not in draft.steps[f"{role}_start"]:
                draft.steps[f"{role}_stage"][host.name] = order


def _left_alone(draft: Draft) -> list[str]:
    cluster = draft.cluster
    outside = [host for host in cluster.hosts if not host.in_reach]
    behind = [host.name for host in outside if any(work.need(host, p) for p in draft.parts.get(host.name, {}).values())]
    unread = "Not read, and likely to need a run too" if behind else "Not read, and left as they are"
    lists = {
        "Outside the limit, and in need of a run": behind,
        unread: [host.name for host in outside if not host.observation],
        "Nodes that the inventory lacks, left as they are": sorted(
            set(cluster.live_nodes or ()) - {host.node_name for host in cluster.nodes}
        ),
    }
    return [f"{title}: {listed(names)}." for title, names in lists.items() if names]
