"""The cluster's NetworkPolicies, and whether our enforcer is there."""

from __future__ import annotations

from dataclasses import dataclass

from .api import Api

ENFORCER = "network-policy"
# The pod networks that enforce nothing themselves.
WITHOUT_ENFORCER = ("flannel", "bridge")
MOST_NAMED = 20


@dataclass(frozen=True)
class Policies:
    # NAMESPACE/NAME of the first few.
    names: list[str]
    # Asked only if there is a policy.
    enforced: bool


def read(api: Api) -> Policies:
    found = api.items(f"/apis/networking.k8s.io/v1/networkpolicies?limit={MOST_NAMED}")
    names = [f"{each['metadata']['namespace']}/{each['metadata']['name']}" for each in found]
    return Policies(names, bool(names and api.get(f"/apis/apps/v1/namespaces/kube-system/daemonsets/{ENFORCER}")))
