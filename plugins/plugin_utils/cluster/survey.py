"""What every playbook decides from: the inventory and the observations, as one spec."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from ...module_utils.decoder import decode
from ...module_utils.errors import Failure
from ...module_utils.host import observation
from .. import lock
from ..actions import Action
from ..problems import Problems
from ..settings import arguments, parser
from ..settings.declaration import declarations
from ..settings.kinds import Kind
from ..settings.kubespray import reading
from ..variables import Variables
from . import hosts, identity
from .spec import Cluster

T = TypeVar("T")


@dataclass(frozen=True)
class Survey:
    cluster: Cluster
    problems: Problems
    # Of a control-plane host, for the operator's templates.
    variables: Variables
    # Whether any host had a record. If not, the cluster's is that of one about to be born.
    exists: bool
    entries: Sequence[hosts.Entry] = ()

    def given(self, name: str, kind: Kind[T], default: T) -> T:
        return self.variables.given(name, kind, default, self.problems)

    def arguments(self, group: type[T], destroys: bool = True) -> T:
        declared, usual, before = declarations(group), group(), len(self.problems.errors)
        values = {name: self.given(name, each.kind, getattr(usual, name)) for name, each in declared.items()}
        if destroys and len(self.problems.errors) == before:
            arguments.refuse_empty(
                [name for name in values if name in self.variables.raw and not values[name]], self.problems
            )
        if destroys:
            arguments.refuse_near_misses(declared, self.variables.typed.difference(hosts.all_names()), self.problems)
        return group(**values)


def members(task_vars: Mapping[str, Any]) -> dict[str, frozenset[str]]:
    """The cluster's hosts, with their groups."""
    groups = {group: set(task_vars["groups"].get(group, ())) for group in hosts.GROUPS}
    names = sorted(set().union(*groups.values()))
    return {name: frozenset(group for group in groups if name in groups[group]) for name in names}


def take(action: Action, needs_cluster: bool = True, needs_hosts: bool = True) -> Survey:
    """Raises for the problems that leave no spec to check further."""
    lock.stop_if_locked(lock.answers())
    problems, declared = Problems(), hosts.all_declarations()
    task_vars, in_limit = action.task_vars, set(action.in_limit)
    grouped = members(task_vars)
    if not needs_cluster:
        # Machines may be prepared before they are in any group.
        grouped = {**dict.fromkeys(in_limit - {"localhost"}, frozenset([hosts.WORKERS])), **grouped}
    if not grouped or (needs_cluster and not any(hosts.CONTROL_PLANE in groups for groups in grouped.values())):
        raise Failure(
            f"The inventory has no host in the group {hosts.CONTROL_PLANE}. Name an inventory that has, with -i."
        )
    variables = {name: Variables(action, name) for name in grouped}
    seen = _observations(task_vars, variables)
    present = set().union(*(each.raw for each in variables.values()))
    ours = [
        name for each in parser.given_in(present, parser.plain_spellings(declared), declared).values() for name in each
    ]
    theirs = sorted(present.intersection(reading.names()).difference(ours))
    given = {
        name: {**each.of_kubespray(theirs), **each.values([*sorted(ours), "ansible_host"], problems)}
        for name, each in variables.items()
    }
    entries = [hosts.Entry(name, grouped[name], given[name], name in in_limit, seen.get(name)) for name in grouped]
    parser.warn_of_typos(declared, present - reading.names(), problems, reading.worth_suggesting())
    cluster = cluster_of(entries, problems, needs_hosts)
    exists = any(each.record for each in seen.values())
    return Survey(cluster, problems, variables[(cluster.control_plane or cluster.hosts)[0].name], exists, entries)


def cluster_of(entries: Sequence[hosts.Entry], problems: Problems, needs_hosts: bool = True) -> Cluster:
    """The one view that every operation decides from."""
    seen = {entry.name: entry.observation for entry in entries if entry.observation}
    found = identity.found(seen, problems)
    described = hosts.from_entries(entries, found, problems)
    cluster = Cluster(described, identity.wanted(found, described, problems))
    if needs_hosts and not seen:
        problems.refuse("No host of the cluster has answered.")
        problems.stop_if_any()
    return cluster


def _observations(
    task_vars: Mapping[str, Any], variables: Mapping[str, Variables]
) -> dict[str, observation.Observation]:
    results = {
        name: variables[name].result("keelson_seen") for name in task_vars["ansible_play_hosts"] if name in variables
    }
    for item in task_vars["keelson_seen_outside"].get("results", ()):
        results.update(json.loads(json.dumps(item.get("hosts", {}), default=str)))
    return {
        name: decode(observation.Observation, result["observation"])
        for name, result in results.items()
        if "observation" in result
    }
