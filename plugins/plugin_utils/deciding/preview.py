"""What a plan does to each host, and why."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import TypedDict

from ...module_utils import layout
from ...module_utils.host.part import SALVAGED, SHAPED_BY, Part
from ..problems import listed
from ..spec import Host
from . import causes, credentials, work
from .draft import Draft

# Steps that do something besides putting parts in place.
OTHER_STEPS = {
    "fence": ("stop", "etcd and the control plane", "it has missed a restore"),
    "restore_leftovers": ("remove", "what a restore has left", ""),
    "upgrade_backup": ("back up", "etcd and the keys", "an upgrade begins"),
    "upgrade_rehearsal": ("rehearse", "the upgrade", "a minor version changes"),
    "claim": ("update", "the cluster's record", ""),
    "addon_versions": ("update", "the cluster's record", "an add-on's version changes"),
    "images": ("load", "the bundle's images", ""),
    "keys_accept": ("copy", "the cluster's keys", ""),
    "etcd_token": ("update", "the record of etcd's data", "it is missing or damaged"),
    "etcd_join": ("join", "etcd", "it is no voting member"),
    "drain": ("drain", "the node", "its kubelet goes up a minor version"),
    "migrate": ("rewrite", "the stored objects", ""),
}


class Item(TypedDict):
    action: str
    what: str
    because: list[str]


def of_hosts(draft: Draft) -> dict[str, list[Item]]:
    return {host.name: items for host in draft.hosts if (items := list(_items(draft, host)))}


def lines(hosts: Mapping[str, Sequence[Item]], objects: Sequence[str]) -> list[str]:
    """Hosts with the same items are named together."""
    alike: dict[tuple[str, ...], list[str]] = {}
    for host, items in hosts.items():
        alike.setdefault(_in_words(items), []).append(host)
    sections = [(listed(names), told) for told, names in alike.items()]
    sections += [("Through the API", tuple(objects))] if objects else []
    body = [line for title, told in sections for line in (f"  {title}:", *(f"    {each}" for each in told))]
    return ["A real run would do this:", *body] if body else ["A real run would change nothing."]


def _in_words(items: Sequence[Item]) -> tuple[str, ...]:
    alike: dict[tuple[str, str], list[str]] = {}
    for item in items:
        alike.setdefault((item["action"], ", ".join(item["because"])), []).append(item["what"])
    return tuple(f"{action} {', '.join(what)}" + (f" ({why})" if why else "") for (action, why), what in alike.items())


def _items(draft: Draft, host: Host) -> Iterator[Item]:
    for step, (action, what, why) in OTHER_STEPS.items():
        if host.name in draft.steps.get(step, ()):
            yield Item(action=action, what=what, because=[why] if why else [])
    for parts in draft.parts_in_roles(host).values():
        needs, digests = work.needs(host, parts), work.digests_of(parts)
        for part in parts:
            enrols = credentials.of(draft.cluster, host).value if part.name == "kubelet" else ""
            if needs[part.name] or enrols:
                action = _action(host, part, digests, enrols)
                yield Item(action=action, what=part.name, because=_because(host, part, enrols))


def _action(host: Host, part: Part, digests: Mapping[str, str], enrols: str) -> str:
    state, service = host.part(part.name), part.service
    if not state.digest:
        return "install"
    if not service:
        return "update"
    if not state.running:
        return "start"
    if service.gentle and not service.ports:
        # A timer, or a unit that applies settings and ends.
        return "update"
    outdated = work.outdated(host, part, digests)
    reissues = state.certificates_due if SALVAGED in state.facts else work.reissues(host, part)
    rereads = reissues and any(each["path"] in service.watch for each in part.certificates)
    if not (outdated or rereads or enrols or state.stale or not state.healthy):
        return "update"
    reloads = part.name == "balancer" and state.healthy and f"{layout.UNITS}/{service.unit}" not in outdated
    return "reload" if reloads else "restart"


def _because(host: Host, part: Part, enrols: str) -> list[str]:
    state = host.part(part.name)
    if not state.digest:
        return []
    if SALVAGED in state.facts:
        return ["its record is missing or damaged"]
    settings = causes.changed_settings(host, part)
    others = "the cluster's hosts or this release" if SHAPED_BY in state.facts else "a setting or this release"
    findings = {
        f"{others} changed": state.digest != part.digest() and not settings,
        f"changed on the host: {listed(state.drift)}": bool(state.drift),
        "it runs from older files": state.stale and not state.drift,
        "a certificate is due": state.certificates_due,
        "it is not healthy": state.running and not state.healthy,
        enrols: bool(enrols),
    }
    return [*settings, *(words for words, holds in findings.items() if holds)]
