"""What the API still says of hosts that are gone."""

from __future__ import annotations

from collections.abc import Collection
from urllib.parse import urlencode

from ..host.changes import Changes
from ..waiting import NotYet, wait_for
from .api import Api
from .nodes import CONTROL_PLANE, NODES

LEASES = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases"
ENDPOINTS = "/apis/discovery.k8s.io/v1/namespaces/default/endpointslices/kubernetes"


def release_leaders(api: Api, changes: Changes) -> None:
    """Only while no controller runs. It spares the new ones the wait for the old leaders' leases to run out."""
    for name in ("kube-controller-manager", "kube-scheduler"):
        if changes.make(f"release the lease of {name}"):
            api.call("DELETE", f"{LEASES}/{name}")


def remove_servers(api: Api, kept: Collection[str], changes: Changes) -> None:
    """Control-plane Nodes not in `kept`."""
    names = (node["metadata"]["name"] for node in api.items(f"{NODES}?{urlencode({'labelSelector': CONTROL_PLANE})}"))
    remove_nodes(api, [name for name in names if name not in kept], changes)


def remove_nodes(api: Api, names: Collection[str], changes: Changes) -> None:
    """Their pods go too, or Services would send to them for another minute."""
    for name in names:
        if api.get(f"{NODES}/{name}") and changes.make(f"remove the Node {name}"):
            api.call("DELETE", f"{NODES}/{name}")
            for pod in api.items(f"/api/v1/pods?{urlencode({'fieldSelector': f'spec.nodeName={name}'})}"):
                path = "/api/v1/namespaces/{namespace}/pods/{name}".format_map(pod["metadata"])
                api.call("DELETE", f"{path}?gracePeriodSeconds=0")


def unknown(api: Api, names: Collection[str]) -> list[str]:
    return sorted(set(names) - {node["metadata"]["name"] for node in api.insist("GET", NODES)["items"]})


def await_endpoints_without(api: Api, addresses: Collection[str], timeout: float) -> None:
    def probe() -> None:
        listed = {address for each in api.get(ENDPOINTS).get("endpoints") or () for address in each["addresses"]}
        if stale := listed.intersection(addresses):
            raise NotYet(f"it lists {', '.join(sorted(stale))}")

    wait_for("the Service kubernetes to drop the old servers", probe, timeout, 0.5)
