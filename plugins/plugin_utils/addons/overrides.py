"""The settings by which an operator bends any add-on: <name>_patches, _images, _resources and _nodeselector."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ...module_utils.addons.order import Step
from ..settings import kinds
from ..settings.declaration import setting
from ..settings.downloads import image
from ..settings.parser import merged

OF_MANIFESTS = ("patches", "images")
OF_WORKLOAD = ("resources", "nodeselector")

images = kinds.mapping_of(image, image)
patches = kinds.list_of(kinds.mapping)
resources = kinds.mapping_of(kinds.choice("requests", "limits"), kinds.mapping_of(kinds.label_key, kinds.anything))


def declared(name: str, container: str) -> Any:
    return {
        "patches": setting(patches, [], "Patches, written as for kustomize.", secret=True),
        "images": setting(images, {}, "Images to replace, by name."),
        "resources": setting(resources, {}, f"Merged into the resources of the container `{container}`."),
        "nodeselector": setting(kinds.labels, {}, f"Labels of the nodes on which `{container}` may run."),
    }[name]


def pod_patch(kind: str, name: str, spec: dict[str, Any]) -> dict[str, Any]:
    return {"target": {"kind": kind, "name": name}, "patch": {"spec": {"template": {"spec": spec}}}}


def applied(step: Step, given: Mapping[str, Any], workload: tuple[str, str, str]) -> Step:
    """`given` has those that are set, without their prefix."""
    kind, name, container = workload
    sized = {"resources": given["resources"]} if "resources" in given else {}
    placed = {"nodeSelector": given["nodeselector"]} if "nodeselector" in given else {}
    if step.release:
        step = replace(step, release=replace(step.release, values=merged(step.release.values, sized | placed)))
    elif spec := ({"containers": [{"name": container, **sized}]} if sized else {}) | placed:
        step = replace(step, patches=[*step.patches, pod_patch(kind, name, spec)])
    return replace(step, patches=[*step.patches, *given.get("patches", [])], images=given.get("images", {}))
