"""The steps that register, start and approve nodes."""

from __future__ import annotations

import json
import secrets
import string
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from ...module_utils.kube.approval import Applicant
from ...module_utils.kube.own_node import OwnNode
from ..addons import registry
from ..parts import node
from ..parts.bridge import Seat, pod_ranges
from ..spec import KUBELET_PORT, Host
from . import credentials, work
from .api_steps import Desk, servers
from .credentials import Verdict
from .draft import Draft


def plan(draft: Draft, desk: Desk, seats: Mapping[str, Seat]) -> None:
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
    annotations = registry.node_annotations(cluster)
    kept = cluster.settings.kube_bootstrap_token or ""
    steps["register"][desk.runner] = {
        **desk.common,
        "nodes": [asdict(node.node_object(h, ranges.get(h.node_name, []), annotations[h.name])) for h in nodes],
        "blank": [host.node_name for host in nodes if host.node_name in tokens and not host.part("kubelet").digest],
        "roster": {
            host.node_name: host.node_addresses if host.observation else _presumed(host) for host in cluster.nodes
        },
        "users": cluster.settings.kube_users,
        "tokens": work.seal(desk.api, json.dumps({"by_node": tokens, "kept": kept}).encode()),
        "server": next(iter(servers(cluster, cluster.control_plane[0]).values())),
    }
    applicants = {
        host.node_name: _applicant(host, tokens) for host in cluster.nodes if host.observation or _presumed(host)
    }
    steps["approve"][desk.runner] = {**desk.common, "applicants": applicants}
    if tokens and desk.api.name in steps["node_start"]:
        joining = {name: applicants[name] for name in tokens}
        steps["node_start"][desk.api.name]["admits"] = {"url": cluster.local_api_url, "applicants": joining}


def _presumed(host: Host) -> str:
    """The addresses of a host that was not read, if all are known. Otherwise the cluster's record of it counts."""
    return host.node_addresses if host.address and (host.address6 or not host.settings.ipv6_stack) else ""


def _token() -> str:
    return ".".join("".join(secrets.choice(string.ascii_lowercase + string.digits) for _ in range(n)) for n in (6, 16))


def _applicant(host: Host, tokens: Mapping[str, str]) -> dict[str, Any]:
    port = host.settings.kubelet_config_extra_args.get("port", KUBELET_PORT)
    return asdict(Applicant(host.node_addresses, port, tokens.get(host.node_name, "").partition(".")[0], host.in_reach))
