"""The images that objects name, spelt as containerd does."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any


def full_name(image: str) -> str:
    """A digest takes the place of the tag."""
    name, _, digest = image.partition("@")
    first, slash, rest = name.partition("/")
    if not (slash and ("." in first or ":" in first or first == "localhost")):
        first, rest = "docker.io", name
    if first in ("docker.io", "index.docker.io"):
        first, rest = "docker.io", rest if "/" in rest else f"library/{rest}"
    path, _, tag = rest.partition(":")
    return f"{first}/{path}@{digest}" if digest else f"{first}/{path}:{tag or 'latest'}"


def containers(value: Any) -> Iterator[dict[str, Any]]:
    """At any depth, so also those of custom resources."""
    for key, inner in value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ():
        if key in ("containers", "initContainers") and isinstance(inner, list):
            yield from (each for each in inner if isinstance(each, dict) and isinstance(each.get("image"), str))
        else:
            yield from containers(inner)


def named_in(objects: Any) -> list[str]:
    return [container["image"] for container in containers(objects)]


def is_always_pulled(container: dict[str, Any]) -> bool:
    usual = "Always" if full_name(container["image"]).endswith(":latest") else ""
    return bool((container.get("imagePullPolicy") or usual) == "Always")
