"""A kubelet that starts admits its pods again, and ends those that no longer fit their node."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence

from ..apply.objects import Object, dig
from ..kube.quotas import amount


def misfits(node: Object, pods: Sequence[Object]) -> Iterator[str]:
    """`pods` are those that run on the node."""
    for pod in pods:
        if not _selects(pod["spec"], node["metadata"]):
            yield f"{pod['metadata']['namespace']}/{pod['metadata']['name']} no longer selects the node's labels"
    for resource, room in node["status"]["allocatable"].items():
        asked = len(pods) if resource == "pods" else sum(_request(pod["spec"], resource) for pod in pods)
        if round(asked, 3) > amount(room):
            yield f"its pods request more {resource} than the {room} that it offers"


def _selects(spec: Object, node: Object) -> bool:
    labels = node.get("labels", {})
    required = dig(spec, "affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution")
    return spec.get("nodeSelector", {}).items() <= labels.items() and any(
        all(_holds(each, labels) for each in term.get("matchExpressions", ()))
        and all(_holds(each, {"metadata.name": node["name"]}) for each in term.get("matchFields", ()))
        for term in (required["nodeSelectorTerms"] if required else [{}])
    )


def _holds(expression: Object, labels: Mapping[str, str]) -> bool:
    value, operator, values = labels.get(expression["key"]), expression["operator"], expression.get("values", ())
    if operator in ("Gt", "Lt"):
        lead = int(value) - int(values[0]) if value and re.fullmatch(r"-?\d+", value) else 0
        return lead > 0 if operator == "Gt" else lead < 0
    met = value in values if operator.endswith("In") else value is not None
    return met != (operator in ("NotIn", "DoesNotExist"))


def _request(spec: Object, resource: str) -> float:
    def of(holder: Object) -> float:
        return amount(dig(holder, "resources", "requests", resource) or "0")

    first = spec.get("initContainers", ())
    lasting = [*spec["containers"], *(each for each in first if each.get("restartPolicy") == "Always")]
    own = max(of(spec), sum(map(of, lasting)), *map(of, first), 0)
    return own + amount(spec.get("overhead", {}).get(resource, "0"))
