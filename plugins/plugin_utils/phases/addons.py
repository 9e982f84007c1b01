"""The steps that apply the add-ons, and prove that the cluster works."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import asdict, replace
from typing import Any

from ...module_utils.pki import rings
from ...module_utils.record import ClusterRecord
from ..addons import registry
from ..addons.ingress.addon import Ingress
from ..addons.network_policy.addon import NetworkPolicy
from ..cluster.spec import Cluster
from ..components import work
from ..phases import steps
from .api_host import ApiHost, kubeconfig
from .plan import ClusterPlan


def add_to(plan: ClusterPlan, api: ApiHost, template: Callable[[str], str]) -> None:
    cluster, live = plan.cluster, api.common["live"]
    order = work.seal(api.host, json.dumps(registry.order(cluster, template, api.host)).encode())
    plan[steps.ADDONS][api.runner] = {"order": order, "live": live}
    if (ingress := Ingress(cluster)).enabled and cluster.settings.kube_network_plugin != "none":
        plan[steps.INGRESS][api.runner] = {**api.common, "service": ingress.service}
    if not NetworkPolicy(cluster).enabled:
        for host in (host for host in plan.hosts if host.seen.has_policy_rules):
            plan[steps.POLICY_RULES][host.name] = {"timeout": api.common["timeout"]}
    if rotated := sorted(cluster.record.retired.keys() & set(rings.AUTHORITIES)):
        plan[steps.REFRESH][api.runner] = {
            **api.common,
            "rotated": rotated,
            "kubectl": cluster.binary("kubernetes", "kubectl"),
        }
    tools = [part for part in plan.parts[api.host.name]["control_plane"] if part.name == "tools"]
    if "control_plane" not in plan.roles and api.host.in_reach and work.need(api.host, tools):
        plan[steps.ADDON_TOOLS][api.runner] = work.converging(api.host, tools)
    if "pki" not in plan.roles and api.host.in_reach and (record := _with_addon_versions(cluster)):
        plan[steps.ADDON_VERSIONS][api.runner] = asdict(record)
    # Without a network, nodes are not Ready and no pod runs.
    checks: dict[str, Any] = {"nodes": [], "dns": {}}
    if cluster.settings.kube_network_plugin != "none":
        nodes = [host for host in plan.hosts if host.is_node and ("node" in plan.roles or host.seen.enrolled)]
        name = f"kubernetes.default.svc.{cluster.settings.dns_domain}"
        dns = {"server": cluster.dns_address, "name": name, "address": cluster.api_service_address}
        checks = {"nodes": [host.node_name for host in nodes], "dns": dns}
        # One outside the limit may lack the routes to a new node.
        checks["traffic_from"] = api.host.node_name if api.host.in_reach else ""
    plan[steps.VERIFY][api.runner] = {**api.common, **checks}
    if cluster.settings.kube_users and plan[steps.REGISTER]:
        plan[steps.GRANT][api.runner] = {
            "users": cluster.settings.kube_users,
            "lacking": steps.REGISTER.result(api.runner, "lacking"),
            "waiting": steps.REGISTER.result(api.runner, "waiting"),
            "addons_change": steps.ADDONS.result(api.runner, "changed"),
        }
    if cluster.settings.kubeconfig_localhost:
        plan[steps.KUBECONFIG][api.runner] = {"kubeconfig": kubeconfig(cluster, api.host, live)}


def _with_addon_versions(cluster: Cluster) -> ClusterRecord | None:
    """The record that the hosts have, changed only in what a run of the add-ons alone puts in place."""
    if not (before := cluster.stored):
        return None
    addons = registry.components()
    versions = {name: version for name, version in before.versions.items() if name not in addons}
    versions.update({name: version for name, version in cluster.versions.items() if name in addons})
    return replace(before, versions=versions, revision=before.revision + 1) if versions != before.versions else None
