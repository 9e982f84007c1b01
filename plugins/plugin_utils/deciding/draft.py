"""A plan in the making."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import Any

from ...module_utils.host.part import Part
from ..problems import Problems
from ..spec import Cluster, Host
from . import work

# For each step, the hosts that take part, in order, and the arguments of each.
Steps = dict[str, dict[str, Any]]


@dataclass
class Draft:
    cluster: Cluster
    # Those that this run carries out.
    roles: Collection[str]
    problems: Problems
    # By host, then by role.
    parts: dict[str, dict[str, list[Part]]]
    steps: Steps = field(default_factory=lambda: defaultdict(dict))

    @property
    def hosts(self) -> list[Host]:
        return [host for host in self.cluster.hosts if host.in_reach]

    def parts_in_roles(self, host: Host) -> dict[str, list[Part]]:
        """By role, those that this run puts in place."""
        own = self.parts[host.name]
        return {role: own[role] for role in own if {"care": "control_plane"}.get(role, role) in self.roles}

    def assign(self, role: str, host: Host, **care: Any) -> None:
        """Put the host in the step ROLE_start or ROLE_roll, if its parts need that."""
        parts = self.parts[host.name][role]
        if need := work.need(host, parts):
            order = work.converging(host, parts, **(care if need == work.Need.ROLL else {}))
            self.steps[f"{role}_{need.name.lower()}"][host.name] = order

    def sick_first(self, role: str, hosts: Iterable[Host]) -> list[Host]:
        reached = (host for host in hosts if host.in_reach)
        return sorted(reached, key=lambda host: work.is_healthy(host, self.parts[host.name][role]))
