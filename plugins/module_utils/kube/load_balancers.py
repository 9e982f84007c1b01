"""The addresses that Services have from MetalLB's pools."""

from __future__ import annotations

from dataclasses import dataclass

from .api import Api, Object

POOLS = "/apis/metallb.io/v1beta1/namespaces/metallb-system/ipaddresspools"
# Of annotations. MetalLB still reads the second.
PREFIXES = ("metallb.io", "metallb.universe.tf")


@dataclass(frozen=True)
class Assignment:
    namespace: str
    service: str
    address: str
    pool: str
    # Whether the Service asks for this very address.
    is_pinned: bool
    # The annotation by which it asks for its pool, if it does.
    pool_annotation: str


def assignments(api: Api) -> list[Assignment]:
    """A Service's status outlives MetalLB, so only pools that exist count."""
    pools = {each["metadata"]["name"] for each in api.get(POOLS).get("items", ())}
    return [
        Assignment(
            namespace=service["metadata"]["namespace"],
            service=service["metadata"]["name"],
            address=ingress["ip"],
            pool=pool,
            is_pinned=bool(service["spec"].get("loadBalancerIP") or _annotation(service, "loadBalancerIPs")[1]),
            pool_annotation=_annotation(service, "address-pool")[0],
        )
        for service in (api.items("/api/v1/services?fieldSelector=spec.type=LoadBalancer") if pools else ())
        if (pool := _annotation(service, "ip-allocated-from-pool")[1]) in pools
        for ingress in service["status"]["loadBalancer"].get("ingress", ())
        if "." in ingress.get("ip", "")
    ]


def _annotation(service: Object, name: str) -> tuple[str, str]:
    held = service["metadata"].get("annotations", {})
    return next(((key, held[key]) for prefix in PREFIXES if held.get(key := f"{prefix}/{name}")), ("", ""))
