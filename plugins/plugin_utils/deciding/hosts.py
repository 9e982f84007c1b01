"""From the inventory's hosts and what was seen of them to the hosts of the spec."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from ...module_utils.host.observation import Observation
from ...module_utils.record import ClusterRecord
from ..addons import registry
from ..problems import Problems
from ..settings import kinds, reading
from ..settings.core import Settings
from ..settings.declaration import Declaration, declarations, filled
from ..spec import Host

CONTROL_PLANE, WORKERS, ETCD = GROUPS = ("kube_control_plane", "kube_node", "etcd")


@dataclass(frozen=True)
class Entry:
    """One host of the inventory."""

    name: str
    groups: frozenset[str]
    # Those that name a setting, and ansible_host.
    variables: dict[str, Any]
    in_limit: bool
    observation: Observation | None


def all_declarations() -> dict[str, Declaration]:
    return declarations(Settings, *registry.setting_groups().values())


def described(entries: Iterable[Entry], found: ClusterRecord | None, problems: Problems) -> list[Host]:
    ordered = sorted(entries, key=lambda entry: entry.name)
    values = reading.read(all_declarations(), {entry.name: entry.variables for entry in ordered}, problems)
    stacked = not any(ETCD in entry.groups for entry in ordered)
    return [_host(entry, values[entry.name], stacked, found, problems) for entry in ordered]


def _host(
    entry: Entry, values: Mapping[str, Any], stacked: bool, found: ClusterRecord | None, problems: Problems
) -> Host:
    settings = filled(Settings, values)
    node_name = settings.kube_override_hostname or entry.name.lower()
    if not re.fullmatch(kinds.DNS_NAME, node_name) or len(node_name) > 63:
        problems.refuse(
            "Its name is no node name: at most 63 letters, digits, hyphens and dots. Set kube_override_hostname.",
            entry.name,
        )
    recorded = found.servers.get(entry.name, "") if found else ""
    return Host(
        name=entry.name,
        node_name=node_name,
        address=_address(entry, settings, problems) if entry.observation else settings.ip or recorded,
        is_etcd=(CONTROL_PLANE if stacked else ETCD) in entry.groups,
        is_control_plane=CONTROL_PLANE in entry.groups,
        is_worker=WORKERS in entry.groups,
        in_reach=entry.in_limit and entry.observation is not None,
        settings=settings,
        values=values,
        observation=entry.observation,
    )


def _address(entry: Entry, settings: Settings, problems: Problems) -> str:
    seen = entry.observation
    assert seen
    own = [address.partition("/")[0] for address in seen.addresses]
    has = f"It has {', '.join(own) or 'none but loopback'}."
    if settings.ip and settings.ip not in own:
        problems.refuse(f"ip is {settings.ip}, which is not an address of the host. {has}", entry.name)
    # What the node was built with comes first: the pod network adds addresses, and routes change.
    built_with = seen.parts["kubelet"].facts.get("address") if "kubelet" in seen.parts else None
    guesses = (built_with, seen.default_address, entry.variables.get("ansible_host"), entry.name, *own[: len(own) == 1])
    address = settings.ip or next((str(guess) for guess in guesses if guess in own), "")
    if not address:
        problems.refuse(f"Set ip: the host has no default route to tell its address by. {has}", entry.name)
    return address
