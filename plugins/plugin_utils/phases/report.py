"""A plan in words: its outline as a run begins, and at its end what is done to each host, and why."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import TypedDict

from ...module_utils import layout
from ...module_utils.host.part import SALVAGED, SHAPED_BY, Part
from ..cluster import credentials
from ..cluster.spec import Cluster, Host
from ..components import change_reasons, work
from ..problems import listed
from .plan import ClusterPlan, Plan
from .steps import STEPS

VERBS = {"installed": "install", **{f"{verb}d": verb for verb in ("create", "update", "remove", "replace", "upgrade")}}


class Item(TypedDict):
    action: str
    what: str
    because: list[str]


def steps_in_words(plan: Plan) -> list[str]:
    return [f"  {step.words}: {listed(plan[step])}" for step in STEPS.values() if step.words and plan[step]]


def outline(plan: ClusterPlan, exists: bool) -> list[str]:
    told = steps_in_words(plan)
    title = f"Plan for the cluster {plan.cluster.record.name}" if exists else "Plan for a new cluster"
    return (
        [f"{title}:", *told]
        if told
        else ["No host has a service to start or restart. What the API holds is compared next."]
    )


def headline(cluster: Cluster) -> str:
    versions = cluster.versions
    etcd = "run by others" if cluster.settings.etcd_external_endpoints else versions["etcd"]
    return (
        f"Cluster {cluster.record.name}: Kubernetes {versions['kubernetes']}, etcd {etcd}, "
        f"network {cluster.settings.kube_network_plugin}. "
        f"Nodes: {len(cluster.nodes)}, control plane: {len(cluster.control_plane)}, etcd members: {len(cluster.etcd)}."
    )


def of_hosts(plan: ClusterPlan) -> dict[str, list[Item]]:
    return {host.name: items for host in plan.hosts if (items := list(_items(plan, host)))}


def lines(hosts: Mapping[str, Sequence[Item]], objects: Sequence[str], check: bool) -> list[str]:
    """Hosts with the same items are named together."""
    alike: dict[tuple[str, ...], list[str]] = {}
    for host, items in hosts.items():
        alike.setdefault(_in_words(items), []).append(host)
    sections = [(listed(names), told) for told, names in alike.items()]
    sections += [("Through the API", tuple(map(_like_a_plan, objects)))] if objects else []
    body = [line for title, told in sections for line in (f"  {title}:", *(f"    {each}" for each in told))]
    if not body:
        return ["A real run would change nothing." if check else "This run changed nothing."]
    return ["A real run would do this:" if check else "This run did this:", *body]


def _like_a_plan(change: str) -> str:
    """Modules say "created", which in a preview would read as done."""
    return re.sub(r"^([\w.-]+: )?(\w+)", lambda found: f"{found[1] or ''}{VERBS.get(found[2], found[2])}", change)


def _in_words(items: Sequence[Item]) -> tuple[str, ...]:
    alike: dict[tuple[str, str], list[str]] = {}
    for item in items:
        alike.setdefault((item["action"], ", ".join(item["because"])), []).append(item["what"])
    return tuple(f"{action} {', '.join(what)}" + (f" ({why})" if why else "") for (action, why), what in alike.items())


def _items(plan: ClusterPlan, host: Host) -> Iterator[Item]:
    for step in STEPS.values():
        if step.change and host.name in plan[step]:
            action, what, why = step.change
            yield Item(action=action, what=what, because=[why] if why else [])
    for parts in plan.parts_in_roles(host).values():
        needs, digests = work.needs(host, parts), work.digests_of(parts)
        for part in parts:
            enrols = credentials.of(plan.cluster, host).value if part.name == "kubelet" else ""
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
    settings = change_reasons.changed_settings(host, part)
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
