"""A plan: for each step its hosts, in order, and what each is to do."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from ...module_utils.host.part import Part
from ..cluster.spec import Cluster, Host
from ..components import work
from ..components.assembly import ByRole
from ..problems import Problems
from .steps import STEPS, Step

# By host.
Orders = dict[str, dict[str, Any]]
CONCLUDE = "conclude"


@dataclass
class Plan:
    problems: Problems
    # What the operator is told before the first step, and after the last.
    intro: list[str] = field(default_factory=list)
    summary: list[str] = field(default_factory=list)
    # Whether the run succeeds without the hosts that do not answer.
    complete: bool = False
    # The control-plane host to which the steps that go through the API are delegated.
    api: str = ""
    # The hosts of a play, where they are not just those of its steps, and the sizes of the nodes' batches.
    plays: dict[str, list[Any]] = field(default_factory=dict)
    # What else the playbook reads.
    facts: dict[str, Any] = field(default_factory=dict)
    _orders: dict[str, Orders] = field(default_factory=dict, init=False)
    # By the name of the step and the host, the step in whose call it goes.
    _joined: dict[tuple[str, str], Step] = field(default_factory=dict, init=False)

    def __getitem__(self, step: Step) -> Orders:
        return self._orders.setdefault(step.name, {})

    def __setitem__(self, step: Step, orders: Orders) -> None:
        self._orders[step.name] = orders

    def join(self, step: Step, carrier: Step, host: str) -> None:
        """Spare a call, where nothing comes between the two. The carrier's order has the other under its name."""
        if host in self[step] and host in self[carrier]:
            self._joined[step.name, host] = carrier

    @property
    def steps(self) -> dict[str, Orders]:
        """By name, those that have a host."""
        return {name: orders for name, step in STEPS.items() if (orders := self[step])}

    def hosts_of_plays(self) -> dict[str, list[Any]]:
        plays: dict[str, dict[str, None]] = {}
        for name, orders in self.steps.items():
            plays.setdefault(STEPS[name].play, {}).update(dict.fromkeys(orders))
        return {**{play: list(hosts) for play, hosts in plays.items()}, **self.plays}

    def calls(self) -> dict[str, Orders]:
        """The steps as the tasks find them: one that is a part of another is added to that."""
        calls: dict[str, Orders] = {}
        for name, orders in self.steps.items():
            carrier = STEPS[name].runs
            for host, order in orders.items():
                if (name, host) in self._joined:
                    continue
                call = calls.setdefault(carrier.name if isinstance(carrier, Step) else name, {})
                earlier = call.get(host, {})
                parts = {key: earlier[key] + order[key] for key in earlier.keys() & order.keys() & {"staged", "parts"}}
                call[host] = {**earlier, **order, **parts}
        for (name, host), carrier in self._joined.items():
            calls[carrier.name][host][name] = self._orders[name][host]
        return calls


def packed(calls: Mapping[str, Orders]) -> dict[str, dict[str, str]]:
    """Each order as JSON, since Ansible walks through every value of a result several times."""
    return {name: {host: json.dumps(order) for host, order in orders.items()} for name, orders in calls.items()}


@dataclass(kw_only=True)
class ClusterPlan(Plan):
    """That of cluster.yml, which each phase adds to."""

    cluster: Cluster
    # Those that this run carries out.
    roles: Collection[str]
    # By host, all that belongs on it.
    parts: dict[str, ByRole]

    @property
    def hosts(self) -> list[Host]:
        return [host for host in self.cluster.hosts if host.in_reach]

    def parts_in_roles(self, host: Host) -> dict[str, list[Part]]:
        """By role, those that this run puts in place."""
        own = self.parts[host.name]
        return {role: own[role] for role in own if {"timers": "control_plane"}.get(role, role) in self.roles}

    def assign(self, role: str, host: Host, start: Step, roll: Step | None = None, **safeguards: Any) -> None:
        """Give the host one of the two steps, if its parts of that role need it."""
        parts = self.parts[host.name][role]
        if (need := work.need(host, parts)) == work.Need.ROLL:
            assert roll, f"no step restarts the parts of {role}"
            self[roll][host.name] = work.converging(host, parts, **safeguards)
        elif need:
            self[start][host.name] = work.converging(host, parts)

    def sick_first(self, role: str, hosts: Iterable[Host]) -> list[Host]:
        reached = (host for host in hosts if host.in_reach)
        return sorted(reached, key=lambda host: work.is_healthy(host, self.parts[host.name][role]))
