"""The quotas of people's namespaces."""

from __future__ import annotations

import re
from collections.abc import Mapping

from ..host.changes import Changes
from .api import Api, Object

NAME = "keelson-user"
LABEL = "keelson.k8s/quota"
# A quota on one of these refuses every container that does not say how much it takes.
REQUESTS = {"cpu": "100m", "memory": "128Mi"}
LIMITS = {"cpu": "1", "memory": "512Mi"}
# So many such containers fit into any quota.
FEWEST = 4
UNITS: dict[str, float] = {
    "": 1,
    "m": 0.001,
    "k": 1000,
    **{f"{prefix}i": 1024**power for power, prefix in enumerate("KMGTPE", 1)},
    **{prefix: 1000**power for power, prefix in enumerate("MGTPE", 2)},
}


def converge(api: Api, by_namespace: Mapping[str, Mapping[str, str]], changes: Changes) -> None:
    """Other namespaces keep theirs: the workloads of a person who has left run on."""
    for kind, spec_of in (("LimitRange", _defaults), ("ResourceQuota", _quota)) if by_namespace else ():
        plural = f"{kind.lower()}s"
        found = api.insist("GET", f"/api/v1/{plural}?labelSelector={LABEL}&fieldSelector=metadata.name={NAME}")
        held = {each["metadata"]["namespace"]: each["spec"] for each in found["items"]}
        for namespace, hard in sorted(by_namespace.items()):
            path, title = f"/api/v1/namespaces/{namespace}/{plural}/{NAME}", f"the {kind} of the namespace {namespace}"
            spec, before = spec_of(hard), held.get(namespace, {})
            wanted = {"metadata": {"name": NAME, "labels": {LABEL: "true"}}, "spec": spec}
            if spec == before:
                continue
            if not spec:
                if changes.make(f"delete {title}"):
                    api.insist("DELETE", path)
            elif not before:
                if changes.make(f"create {title}"):
                    api.store(path, wanted)
            # The server has its own way to write an amount: 0.5 is 500m.
            elif api.insist("PUT", f"{path}?dryRun=All", wanted)["spec"] != before and changes.make(f"update {title}"):
                api.insist("PUT", path, wanted)


def _quota(hard: Mapping[str, str]) -> Object:
    return {"hard": dict(hard)} if hard else {}


def _defaults(hard: Mapping[str, str]) -> Object:
    limits, requests = {}, {}
    for name in LIMITS:
        if f"limits.{name}" in hard:
            limits[name] = _fitted(LIMITS[name], [hard[f"limits.{name}"]])
        if totals := [hard[each] for each in (name, f"requests.{name}", f"limits.{name}") if each in hard]:
            requests[name] = _fitted(REQUESTS[name], totals)
    container = {"type": "Container", "defaultRequest": requests, **({"default": limits} if limits else {})}
    return {"limits": [container]} if requests else {}


def _fitted(default: str, totals: list[str]) -> str:
    share = min(map(amount, totals)) / FEWEST
    if amount(default) <= share:
        return default
    return f"{int(share // UNITS['Ki'])}Ki" if default.endswith("Mi") else f"{int(share * 1000)}m"


def amount(quantity: str) -> float:
    number = re.match(r"[\d.]+([eE][+-]?\d+)?", quantity)
    assert number
    return float(number[0]) * UNITS[quantity[number.end() :]]
