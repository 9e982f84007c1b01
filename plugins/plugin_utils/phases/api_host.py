"""Where the steps that go through the API run, and how its clients reach it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ..cluster.spec import Cluster, Host
from .plan import ClusterPlan


@dataclass(frozen=True)
class ApiHost:
    """Where cluster-wide steps run: on `host`, in the name of `runner`, which is inside the limit."""

    host: Host
    runner: str
    # What each such step is told.
    common: dict[str, Any]


def choose(plan: ClusterPlan) -> ApiHost | None:
    cluster = plan.cluster
    ready = cluster.serving
    starting = [host for host in cluster.control_plane if host.in_reach and "control_plane" in plan.roles]
    # One inside the limit has this run's binaries.
    api = next(iter([*(host for host in ready if host.in_reach), *starting, *ready]), None)
    if not api or not plan.hosts:
        plan.problems.refuse("No API server is ready. Run cluster.yml without --tags and --limit.")
        return None
    runner = api if api.in_reach else plan.hosts[0]
    plan.api = api.name
    common = {"url": cluster.local_api_url, "timeout": cluster.settings.kube_wait_timeout, "live": api in ready}
    return ApiHost(api, runner.name, common)


def kubeconfig(cluster: Cluster, api: Host, live: bool) -> dict[str, Any]:
    return {"directory": cluster.settings.artifacts_dir, "servers": servers(cluster, api), "live": live}


def servers(cluster: Cluster, api: Host) -> dict[str, str]:
    """A context for each API server, after the current one: the API's name, or a server that is known to answer."""
    name = cluster.record.name
    return {
        name: cluster.front_url or api.api_url,
        **{f"{name}-{host.node_name}": host.api_url for host in cluster.control_plane},
    }
