"""The addresses of the ingress.

Without MetalLB they are those of the nodes that run it, written into the status of a Service of type LoadBalancer.
kube-proxy then takes ports 80 and 443 there. A host port would let no new pod start beside the old one.
"""

from __future__ import annotations

from typing import Any

from ..apply.objects import dig
from ..host.changes import Changes
from ..waiting import NotYet, wait_for
from .api import Api, Object
from .nodes import NODES

NAMESPACE = "ingress-system"
# The class of a Service cannot change, so each way has a Service of its own.
BALANCED, ON_WORKERS = "traefik", "traefik-workers"
WORKERS_CLASS = "keelson.k8s/workers"
BASE = f"/api/v1/namespaces/{NAMESPACE}"


def publish(order: dict[str, Any], changes: Changes) -> dict[str, Any]:
    if changes.check and not order["live"]:
        return {}
    api = Api(order["url"])
    if order["service"] == ON_WORKERS:
        return {"addresses": follow_nodes(api, changes)}
    return {"addresses": _await_metallb(api, 0 if changes.check else order["timeout"])}


def follow_nodes(api: Api, changes: Changes) -> list[str]:
    if not (service := api.insist("GET", f"{BASE}/services/{ON_WORKERS}")):
        return []
    pods = api.insist("GET", f"{BASE}/pods?labelSelector=app.kubernetes.io/name=traefik")["items"]
    # The pods of a Node that is deleted stay for a while.
    nodes = {node["metadata"]["name"] for node in api.insist("GET", NODES)["items"]}
    staying = (
        pod for pod in pods if pod["spec"].get("nodeName") in nodes and not pod["metadata"].get("deletionTimestamp")
    )
    wanted = sorted({each["ip"] for pod in staying for each in pod["status"].get("hostIPs", ())})
    if wanted != _addresses(service) and changes.make(f"ingress: answer at {', '.join(wanted) or 'no address'}"):
        status = {"loadBalancer": {"ingress": [{"ip": address} for address in wanted]}}
        api.insist("PATCH", f"{BASE}/services/{ON_WORKERS}/status", {"status": status})
    return wanted


def _await_metallb(api: Api, timeout: float) -> list[str]:
    def probe() -> list[str]:
        if (found := _addresses(api.get(f"{BASE}/services/{BALANCED}"))) or not timeout:
            return found
        events = api.items(f"{BASE}/events?fieldSelector=involvedObject.kind=Service,involvedObject.name={BALANCED}")
        said = events[-1]["message"] if events else "no word from MetalLB"
        raise NotYet(f"{said}. Give MetalLB a free address, or set ingress_address to one in its pools.")

    return wait_for("MetalLB to give the ingress an address", probe, timeout, 0.5)


def _addresses(service: Object) -> list[str]:
    return [each["ip"] for each in dig(service, "status", "loadBalancer", "ingress") or ()]
