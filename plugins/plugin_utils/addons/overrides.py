"""The four settings by which an operator bends any add-on that is made of manifests."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ...module_utils.addons.order import Step
from ..settings import kinds
from ..settings.declaration import setting

image = kinds.matching("image", r"\w[\w.:/@-]*", "Give an image, such as registry.example.com/dns or dns:1.2.")
quantities = kinds.mapping_of(kinds.label_key, kinds.anything)
resources = kinds.mapping_of(kinds.choice("requests", "limits"), quantities)


def fields(addon: str, container: str) -> list[tuple[str, Any, Any]]:
    declared = {
        "patches": setting(kinds.list_of(kinds.mapping), [], "Patches, written as for kustomize.", secret=True),
        "images": setting(kinds.mapping_of(image, image), {}, "Images to replace, by name."),
    }
    if container:
        declared["resources"] = setting(resources, {}, f"Merged into the resources of the container `{container}`.")
        declared["nodeselector"] = setting(kinds.labels, {}, "Labels of the nodes that it may run on.")
    return [(f"{addon}_{name}", Any, field) for name, field in declared.items()]


def pod_patch(kind: str, name: str, spec: dict[str, Any]) -> dict[str, Any]:
    return {"target": {"kind": kind, "name": name}, "patch": {"spec": {"template": {"spec": spec}}}}


def applied(step: Step, given: Mapping[str, Any], workload: tuple[str, str, str]) -> Step:
    """`given` has the four settings without their prefix."""
    kind, name, container = workload
    spec: dict[str, Any] = {}
    if given.get("resources"):
        spec["containers"] = [{"name": container, "resources": given["resources"]}]
    if given.get("nodeselector"):
        spec["nodeSelector"] = given["nodeselector"]
    patches = [*step.patches, *([pod_patch(kind, name, spec)] if spec else []), *given["patches"]]
    return replace(step, patches=patches, images={**step.images, **given["images"]})
