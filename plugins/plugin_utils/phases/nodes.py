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
from ..cluster import credentials
from ..cluster.credentials import Verdict
from ..cluster.spec import KUBELET_PORT, Host
from ..components import node, work
from ..components.bridge import NodeRange, pod_ranges
from ..phases import steps
from .api_host import ApiHost, servers
from .plan import ClusterPlan

ROLLING = (steps.RUNTIME_TAKEOVER, steps.CONTAINERD_ROLL, steps.NODE_ROLL)


def add_to(plan: ClusterPlan, api: ApiHost, ranges: Mapping[str, NodeRange]) -> None:
    cluster = plan.cluster
    nodes = plan.sick_first("node", cluster.nodes)
    verdicts = {host.name: credentials.of(cluster, host) for host in nodes}
    tokens = {host.node_name: _token() for host in nodes if verdicts[host.name] is Verdict.VOID}
    for host in nodes:
        *network, kubelet = plan.parts[host.name]["node"]
        own = OwnNode(cluster.balancer_url, host.node_name)
        token, has_old = tokens.get(host.node_name), bool(host.seen.kubelet_certificates)
        # Nothing uses the balancer of a new node before its kubelet does.
        is_new = token and not has_old and not any(host.part(part.name).running for part in network)
        if work.need(host, network) and not is_new:
            plan[steps.NETWORK][host.name] = work.converging(host, network)
        if token:
            parts, passes = [*network, kubelet] if is_new else [kubelet], [node.bootstrap_kubeconfig(cluster, token)]
            plan[steps.NODE_START][host.name] = work.converging(host, parts, passes=passes, recertify=has_old)
        elif verdicts[host.name] is Verdict.OUTDATED:
            plan[steps.NODE_ROLL][host.name] = work.converging(host, [kubelet], node=own, recertify=True)
            plan[steps.NODE_APPROVE][host.name] = {**api.common, "applicants": {host.node_name: applicant(host, {})}}
        elif need := work.need(host, [kubelet]):
            step = steps.NODE_ROLL if need == work.Need.ROLL else steps.NODE_START
            plan[step][host.name] = work.converging(host, [kubelet], node=own)
    for host in nodes:
        rolls = any(host.name in plan[step] for step in ROLLING)
        if rolls and (cluster.live_nodes or {}).get(host.node_name, {}).get("ready") == "True":
            plan[steps.NODE_CHECK][host.name] = {**api.common, "nodes": [host.node_name], "dns": {}}
    pods = {name: pod_ranges(cluster.settings, own) for name, own in ranges.items()}
    annotations = registry.node_annotations(cluster)
    kept = cluster.settings.kube_bootstrap_token or ""
    applicants = {
        host.node_name: applicant(host, tokens) for host in cluster.nodes if host.observation or _presumed(host)
    }
    plan[steps.REGISTER][api.runner] = {
        **api.common,
        "joining": {name: applicants[name] for name in tokens},
        "nodes": [asdict(node.node_object(h, pods.get(h.node_name, []), annotations[h.name])) for h in nodes],
        "blank": [host.node_name for host in nodes if host.node_name in tokens and not host.part("kubelet").digest],
        "roster": {
            host.node_name: host.node_addresses if host.observation else _presumed(host) for host in cluster.nodes
        },
        "users": cluster.settings.kube_users,
        "addons_follow": "addons" in plan.roles,
        "tokens": work.seal(api.host, json.dumps({"by_node": tokens, "kept": kept}).encode()),
        "server": next(iter(servers(cluster, cluster.control_plane[0]).values())),
    }
    plan[steps.APPROVE][api.runner] = {**api.common, "applicants": applicants}
    if tokens and any(plan[step] for step in ROLLING):
        # The restarts come between, and may outlast the tokens.
        plan[steps.APPROVE][api.runner]["tokens"] = work.seal(api.host, json.dumps(tokens).encode())


def _presumed(host: Host) -> str:
    """The addresses of a host that was not read, if all are known. Otherwise the cluster's record of it counts."""
    return host.node_addresses if host.address and (host.address6 or not host.settings.ipv6_stack) else ""


def _token() -> str:
    return ".".join("".join(secrets.choice(string.ascii_lowercase + string.digits) for _ in range(n)) for n in (6, 16))


def applicant(host: Host, tokens: Mapping[str, str]) -> dict[str, Any]:
    port = host.settings.kubelet_config_extra_args.get("port", KUBELET_PORT)
    return asdict(Applicant(host.node_addresses, port, tokens.get(host.node_name, "").partition(".")[0], host.in_reach))
