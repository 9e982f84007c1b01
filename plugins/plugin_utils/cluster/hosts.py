"""From the inventory's hosts and what was seen of them to the hosts of the spec."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from ...module_utils.host.observation import Observation
from ...module_utils.record import ClusterRecord
from ..addons import registry
from ..problems import Problems
from ..settings import kinds, parser
from ..settings.core import Settings
from ..settings.declaration import Declaration, declarations, filled
from ..settings.kubespray import reading
from . import lost_records, regrouping
from .spec import Host

CONTROL_PLANE, WORKERS, ETCD = GROUPS = regrouping.GROUPS


@dataclass(frozen=True)
class Entry:
    """One host of the inventory."""

    name: str
    groups: frozenset[str]
    # Those that name a setting, ours or Kubespray's, and ansible_host.
    variables: dict[str, Any]
    in_limit: bool
    observation: Observation | None


def all_declarations() -> dict[str, Declaration]:
    return declarations(Settings, *registry.setting_groups().values())


def all_names() -> frozenset[str]:
    """All that is read from an inventory."""
    return reading.names().union(parser.plain_spellings(all_declarations()))


def from_entries(entries: Iterable[Entry], found: ClusterRecord | None, problems: Problems) -> list[Host]:
    ordered = sorted(entries, key=lambda entry: entry.name)
    seen = {entry.name: entry.observation for entry in ordered if entry.observation}
    vouched = lost_records.inferred(seen, found, problems)
    ordered = [replace(entry, observation=vouched.get(entry.name)) for entry in ordered]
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
            setting="kube_override_hostname",
        )
    recorded = found.servers.get(entry.name, "") if found else ""
    address = _address(entry, settings, problems) if entry.observation else settings.ip or recorded
    is_node = not entry.groups.isdisjoint((CONTROL_PLANE, WORKERS))
    return Host(
        name=entry.name,
        node_name=node_name,
        address=address,
        is_etcd=(CONTROL_PLANE if stacked and not settings.etcd_external_endpoints else ETCD) in entry.groups,
        is_control_plane=CONTROL_PLANE in entry.groups,
        is_worker=WORKERS in entry.groups,
        in_reach=entry.in_limit and entry.observation is not None,
        settings=settings,
        values=values,
        observation=entry.observation,
        address6=_address6(entry, settings, address, problems) if settings.ipv6_stack and is_node else "",
    )


def _address(entry: Entry, settings: Settings, problems: Problems) -> str:
    seen = entry.observation
    assert seen
    own = [address.partition("/")[0] for address in seen.addresses if address != f"{settings.kube_vip_address}/32"]
    has = f"It has {', '.join(own) or 'none but loopback'}."
    if settings.ip and settings.ip not in own:
        problems.refuse(f"ip is {settings.ip}, which is not an address of the host. {has}", entry.name, setting="ip")
    # What the node was built with comes first: the pod network adds addresses, and routes change.
    built_with = seen.parts["kubelet"].facts.get("address") if "kubelet" in seen.parts else None
    guesses = (built_with, seen.default_address, entry.variables.get("ansible_host"), entry.name, *own[: len(own) == 1])
    address = settings.ip or next((str(guess) for guess in guesses if guess in own), "")
    if not address:
        problems.refuse(
            f"Set ip: the host has no default route to tell its address by. {has}", entry.name, setting="ip"
        )
    return address


def _address6(entry: Entry, settings: Settings, address: str, problems: Problems) -> str:
    if not (seen := entry.observation):
        return settings.ip6 or ""
    own = {each.partition("/")[0]: interface for each, interface in seen.addresses6.items()}
    has = f"It has {', '.join(own) or 'none that is lasting and global'}."
    if settings.ip6 and settings.ip6 not in own:
        problems.refuse(f"ip6 is {settings.ip6}, which is not an address of the host. {has}", entry.name, setting="ip6")
    interface = next((on for each, on in seen.addresses.items() if each.partition("/")[0] == address), "")
    built_with = seen.parts["kubelet"].facts.get("address6") if "kubelet" in seen.parts else None
    guesses = (built_with, *(each for each in own if own[each] == interface))
    found = settings.ip6 or next((str(guess) for guess in guesses if guess in own), "")
    if address and not found:
        problems.refuse(
            f"ipv6_stack is true, but {interface} has no IPv6 address. Add one, or set ip6. {has}",
            entry.name,
            setting="ip6",
        )
    return found
