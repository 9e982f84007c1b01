"""All add-ons, found by listing this directory, and what the rest of the collection asks of them."""

from __future__ import annotations

import dataclasses
import functools
import graphlib
import importlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ...module_utils.addons.order import AddonPlan, Step
from .. import catalogue
from ..bundle import index, inline
from ..catalogue import minor, numbers
from ..cluster.spec import Cluster, Host
from ..components import proxy
from ..problems import Problems
from . import overrides
from .base import EVERYTHING, NETWORK, Addon, Template, as_json


def setting_groups() -> dict[str, type]:
    return {name: addon.group() for name, addon in _classes().items()}


def check(cluster: Cluster, problems: Problems) -> None:
    for addon in _enabled(cluster):
        addon.check(problems)
        if unverified := [source.name for source in addon.upstream_sources() if not source.sha256]:
            problems.refuse(
                f"{addon.component}_version is {addon.version}, for which this release has no digest. "
                f"Set it to {addon.newest}, or give the digest of {' and '.join(unverified)} in download_checksums.",
                setting=f"{addon.component}_version",
            )


def versions(values: Mapping[str, Any], running: Mapping[str, str], kubernetes: str) -> dict[str, str]:
    """The version given, else the one recorded. A new minor of Kubernetes raises that to the one that goes with it."""
    is_new_minor = minor(running.get("kubernetes", kubernetes)) != minor(kubernetes)
    found = {}
    for addon in (addon for addon in _classes().values() if addon.component):
        usual = addon.usual_version(kubernetes)
        recorded = running.get(addon.component, usual)
        unset = max(recorded, usual, key=numbers) if is_new_minor else recorded
        found[addon.component] = values.get(f"{addon.component}_version") or unset
    return found


def components() -> list[str]:
    """The add-ons' names among the recorded versions. Those of CoreDNS and Helm are chosen with Kubernetes'."""
    return ["coredns", "helm", *(addon.component for addon in _classes().values() if addon.component)]


def pinned_manifests() -> dict[str, str]:
    """The digests of upstream's manifests at the add-ons' newest versions, by URL."""
    addons = _classes().values()
    return {url.format(each.newest): pins[each.newest] for each in addons for url, pins in each.upstream.items()}


def idle_components(cluster: Cluster) -> set[str]:
    return {addon.component for addon in _classes().values()} - {addon.component for addon in _enabled(cluster)}


def enabled_names(cluster: Cluster) -> list[str]:
    return [addon.name for addon in _enabled(cluster)]


def needs_helm(cluster: Cluster) -> bool:
    return any(addon.uses_helm for addon in _enabled(cluster))


def notes(cluster: Cluster) -> list[str]:
    return [note for addon in _enabled(cluster) for note in addon.notes()]


def smoke_checks(cluster: Cluster) -> list[str]:
    return [name for addon in _enabled(cluster) for name in addon.smoke_checks()]


def ports(cluster: Cluster) -> list[str]:
    return [port for addon in _enabled(cluster) for port in addon.ports()]


def node_annotations(cluster: Cluster) -> dict[str, dict[str, str]]:
    """By host."""
    addons = _enabled(cluster)
    return {
        host.name: {key: value for addon in addons for key, value in addon.node_annotations(host).items()}
        for host in cluster.nodes
    }


def more_images(cluster: Cluster) -> list[str]:
    return [image for addon in _enabled(cluster) for image in addon.more_images()]


def order(cluster: Cluster, template: Template, host: Host | None = None) -> dict[str, Any]:
    """`host` carries it out."""
    wanted, bundle = steps(cluster, template), cluster.settings.bundle_dir
    whole = AddonPlan(
        kubectl=cluster.binary("kubernetes", "kubectl"),
        helm=cluster.binary("helm", "helm") if needs_helm(cluster) else "",
        kubernetes_version=cluster.versions["kubernetes"],
        timeout=cluster.settings.kube_wait_timeout,
        mirror=cluster.settings.download_mirror or "",
        steps=[inline.inlined(step, index.load(bundle)) for step in wanted] if bundle else wanted,
        proxy=proxy.variables(host) if host else {},
        servers=[] if bundle else catalogue.own_servers(cluster.settings),
        helm_download=cluster.download("helm", host) if host and needs_helm(cluster) and not bundle else None,
        leftovers={each(cluster).step().name: each.leftovers for each in _classes().values() if each.leftovers},
    )
    return dict(json.loads(as_json(dataclasses.asdict(whole))))


def steps(cluster: Cluster, template: Template) -> list[Step]:
    found = []
    for addon in _enabled(cluster):
        own = addon.steps(template)
        if addon.overrides:
            own[0] = overrides.applied(own[0], addon.overrides, addon.workload)
        # Pods cannot start before the operator has brought a network.
        stranded = NETWORK in addon.needs and cluster.settings.kube_network_plugin == "none"
        found += [dataclasses.replace(step, wait=False) if stranded else step for step in own]
    return found


def _enabled(cluster: Cluster) -> list[Addon[Any]]:
    addons = (addon(cluster) for addon in _classes().values())
    return [addon for addon in addons if addon.enabled]


@functools.cache
def _classes() -> dict[str, type[Addon[Any]]]:
    """Each after those that it needs."""
    names = sorted(path.parent.name for path in Path(__file__).parent.glob("*/addon.py"))
    found = {name: importlib.import_module(f"{__package__}.{name}.addon").ADDON for name in names}
    graph = {name: addon.needs for name, addon in found.items()}
    graph[NETWORK] = [name for name in names if found[name].network]
    graph[EVERYTHING] = [name for name in names if EVERYTHING not in found[name].needs]
    return {name: found[name] for name in graphlib.TopologicalSorter(graph).static_order() if name in found}
