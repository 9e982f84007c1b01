"""Changes made to objects between reading and applying them."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from .objects import WORKLOADS, Key, Object, annotate, by_key, dig, key, kind_of

DIGEST = "keelson.k8s/configuration"
# The fields of a pod that refer to configuration: in volumes, projected volumes, env and envFrom.
REFERENCES = {
    **dict.fromkeys(("configMap", "configMapRef", "configMapKeyRef"), "ConfigMap"),
    **dict.fromkeys(("secret", "secretRef", "secretKeyRef"), "Secret"),
}


def replace_images(items: Sequence[Object], images: Mapping[str, str]) -> None:
    """A name matches with or without its tag. A replacement that has no tag or digest keeps the original's."""
    for field, containers in _fields(list(items) if images else []):
        for container in (
            containers if field in ("containers", "initContainers") and isinstance(containers, list) else ()
        ):
            if isinstance(image := dig(container, "image"), str):
                name = _repository(image)
                if new := images.get(image) or images.get(name):
                    container["image"] = new + image[len(name) :] if new == _repository(new) else new


def stamp_configuration(items: Sequence[Object]) -> None:
    """Make a workload's pod template change with the ConfigMaps and Secrets among `items` that it uses."""
    known = by_key(items)
    for item in items:
        template = dig(item, "spec", "template")
        if kind_of(item) not in WORKLOADS or not isinstance(template, dict):
            continue
        used = {
            Key("", REFERENCES[field], key(item).namespace, str(dig(value, "name") or dig(value, "secretName")))
            for field, value in _fields(template.get("spec"))
            if field in REFERENCES
        }
        content = [[each, known[each].get("data"), known[each].get("binaryData")] for each in sorted(used & set(known))]
        if content:
            annotate(template, DIGEST, hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest())


def leave_aggregated_rules(items: Sequence[Object]) -> None:
    """A controller fills in an aggregated ClusterRole. Applying its customary `rules: []` would empty it each run."""
    for item in items:
        if item["kind"] == "ClusterRole" and item.get("aggregationRule"):
            item.pop("rules", None)


def _repository(image: str) -> str:
    return re.sub(r"(:[^:/@]+)?(@.*)?$", "", image, count=1)


def _fields(value: Any) -> Iterator[tuple[str, Any]]:
    """Every field of every mapping, at any depth."""
    if isinstance(value, dict):
        yield from value.items()
        value = list(value.values())
    for inner in value if isinstance(value, list) else ():
        yield from _fields(inner)
