"""The steps that go through the API: nodes, add-ons, and the proof that they work."""

from __future__ import annotations

import json
import secrets
import string
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

from ...module_utils.kube.approval import Applicant
from ...module_utils.kube.own_node import OwnNode
from ...module_utils.pki import rings
from ...module_utils.record import ClusterRecord
from ..addons import registry
from ..parts import node
from ..parts.bridge import Seat, pod_ranges
from ..spec import KUBELET_PORT, Cluster, Host
from . import credentials, work
from .credentials import Verdict
from .draft import Draft


@dataclass(frozen=True)
class Desk:
    """Where cluster-wide steps run: on `api`, in the name of `runner`, which is inside the limit."""

    api: Host
    runner: str
    # What each such step is told.
    common: dict[str, Any]


def open_desk(draft: Draft) -> Desk | None:
    cluster = draft.cluster
    ready = cluster.serving
    starting = [host for host in cluster.control_plane if host.in_reach and "control_plane" in draft.roles]
    # One inside the limit has this run's programs.
    api = next(iter([*(host for host in ready if host.in_reach), *starting, *ready]), None)
    if not api or not draft.hosts:
        draft.problems.refuse("No API server is ready. Run cluster.yml without --tags and --limit.")
        return None
    runner = api if api.in_reach else draft.hosts[0]
    draft.steps["api"][runner.name] = api.name
    common = {"url": cluster.local_api_url, "timeout": cluster.settings.kube_wait_timeout, "live": api in ready}
    return Desk(api, runner.name, common)


def plan_nodes(draft: Draft, desk: Desk, seats: Mapping[str, Seat]) -> None:
    cluster, steps = draft.cluster, draft.steps
    nodes = draft.sick_first("node", cluster.nodes)
    verdicts = {host.name: credentials.of(cluster, host) for host in nodes}
    tokens = {host.node_name: _token() for host in nodes if verdicts[host.name] is Verdict.VOID}
    for host in nodes:
        *network, kubelet = draft.parts[host.name]["node"]
        own = OwnNode(cluster.balancer_url, host.node_name)
        token, has_old = tokens.get(host.node_name), bool(host.seen.kubelet_certificates)
        # Nothing uses the balancer of a new node before its kubelet does.
        is_new = token and not has_old and not any(host.part(part.name).running for part in network)
        if work.need(host, network) and not is_new:
            steps["network"][host.name] = work.converging(host, network)
        if token:
            parts, passes = [*network, kubelet] if is_new else [kubelet], [node.bootstrap_kubeconfig(cluster, token)]
            steps["node_start"][host.name] = work.converging(host, parts, passes=passes, recertify=has_old)
        elif verdicts[host.name] is Verdict.OUTDATED:
            steps["node_roll"][host.name] = work.converging(host, [kubelet], node=own, recertify=True)
            steps["node_approve"][host.name] = {**desk.common, "applicants": {host.node_name: _applicant(host, {})}}
        elif need := work.need(host, [kubelet]):
            steps[f"node_{need.name.lower()}"][host.name] = work.converging(host, [kubelet], node=own)
    for host in nodes:
        rolls = host.name in steps["node_roll"] or host.name in steps["containerd_roll"]
        if rolls and (cluster.live_nodes or {}).get(host.node_name, {}).get("ready") == "True":
            steps["node_check"][host.name] = {**desk.common, "nodes": [host.node_name], "dns": {}}
    ranges = {name: pod_ranges(cluster.settings, seat) for name, seat in seats.items()}
    kept = cluster.settings.kube_bootstrap_token or ""
    steps["register"][desk.runner] = {
        **desk.common,
        "nodes": [asdict(node.node_object(host, ranges.get(host.node_name, []))) for host in nodes],
        "roster": {
            host.node_name: host.node_addresses if host.observation else _presumed(host) for host in cluster.nodes
        },
        "users": cluster.settings.kube_users,
        "tokens": work.seal(desk.api, json.dumps({"by_node": tokens, "kept": kept}).encode()),
        "server": next(iter(_servers(cluster, cluster.control_plane[0]).values())),
    }
    applicants = {
        host.node_name: _applicant(host, tokens) for host in cluster.nodes if host.observation or _presumed(host)
    }
    steps["approve"][desk.runner] = {**desk.common, "applicants": applicants}
    if tokens and desk.api.name in steps["node_start"]:
        joining = {name: applicants[name] for name in tokens}
        steps["node_start"][desk.api.name]["admits"] = {"url": cluster.local_api_url, "applicants": joining}


def plan_addons(draft: Draft, desk: Desk, template: Callable[[str], str]) -> None:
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


def kubeconfig(cluster: Cluster, api: Host, live: bool) -> dict[str, Any]:
    return {"directory": cluster.settings.artifacts_dir, "servers": _servers(cluster, api), "live": live}


def _with_addon_versions(cluster: Cluster) -> ClusterRecord | None:
    """The record that the hosts have, changed only in what a run of the add-ons alone puts in place."""
    if not (before := cluster.stored):
        return None
    addons = registry.components()
    versions = {name: version for name, version in before.versions.items() if name not in addons}
    versions.update({name: version for name, version in cluster.versions.items() if name in addons})
    return replace(before, versions=versions, revision=before.revision + 1) if versions != before.versions else None


def _presumed(host: Host) -> str:
    """The addresses of a host that was not read, if all are known. Otherwise the cluster's record of it counts."""
    return host.node_addresses if host.address and (host.address6 or not host.settings.ipv6_stack) else ""


def _token() -> str:
    return ".".join("".join(secrets.choice(string.ascii_lowercase + string.digits) for _ in range(n)) for n in (6, 16))


def _applicant(host: Host, tokens: Mapping[str, str]) -> dict[str, Any]:
    port = host.settings.kubelet_config_extra_args.get("port", KUBELET_PORT)
    return asdict(Applicant(host.node_addresses, port, tokens.get(host.node_name, "").partition(".")[0], host.in_reach))


def _servers(cluster: Cluster, api: Host) -> dict[str, str]:
    """A context for each API server, after the current one: the API's name, or a server that is known to answer."""
    name = cluster.record.name
    return {
        name: cluster.front_url or api.api_url,
        **{f"{name}-{host.node_name}": host.api_url for host in cluster.control_plane},
    }
