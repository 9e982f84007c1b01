"""The steps that apply the add-ons, and prove that the cluster works."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import asdict, replace
from typing import Any

from ...module_utils.pki import rings
from ...module_utils.record import ClusterRecord
from ..addons import registry
from ..spec import Cluster
from . import work
from .api_steps import Desk, kubeconfig
from .draft import Draft


def plan(draft: Draft, desk: Desk, template: Callable[[str], str]) -> None:
    cluster, steps, live = draft.cluster, draft.steps, desk.common["live"]
    order = work.seal(desk.api, json.dumps(registry.order(cluster, template, desk.api)).encode())
    steps["addons"][desk.runner] = {"order": order, "live": live}
    if rotated := sorted(cluster.record.retired.keys() & set(rings.AUTHORITIES)):
        steps["refresh"][desk.runner] = {
            **desk.common,
            "rotated": rotated,
            "kubectl": cluster.program("kubernetes", "kubectl"),
        }
    tools = [part for part in draft.parts[desk.api.name]["control_plane"] if part.name == "tools"]
    if "control_plane" not in draft.roles and desk.api.in_reach and work.need(desk.api, tools):
        steps["tools"][desk.runner] = work.converging(desk.api, tools)
    if "pki" not in draft.roles and desk.api.in_reach and (record := _with_addon_versions(cluster)):
        steps["addon_versions"][desk.runner] = asdict(record)
    # Without a network, nodes are not Ready and no pod runs.
    checks: dict[str, Any] = {"nodes": [], "dns": {}}
    if cluster.settings.kube_network_plugin != "none":
        nodes = [host for host in draft.hosts if host.is_node and ("node" in draft.roles or host.seen.enrolled)]
        name = f"kubernetes.default.svc.{cluster.settings.dns_domain}"
        dns = {"server": cluster.dns_address, "name": name, "address": cluster.api_service_address}
        checks = {"nodes": [host.node_name for host in nodes], "dns": dns}
    steps["verify"][desk.runner] = {**desk.common, **checks}
    if cluster.settings.kubeconfig_localhost:
        steps["kubeconfig"][desk.runner] = kubeconfig(cluster, desk.api, live)


def _with_addon_versions(cluster: Cluster) -> ClusterRecord | None:
    """The record that the hosts have, changed only in what a run of the add-ons alone puts in place."""
    if not (before := cluster.stored):
        return None
    addons = registry.components()
    versions = {name: version for name, version in before.versions.items() if name not in addons}
    versions.update({name: version for name, version in cluster.versions.items() if name in addons})
    return replace(before, versions=versions, revision=before.revision + 1) if versions != before.versions else None
