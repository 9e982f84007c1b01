"""kube_apply's options as a request, and the outcome as its result."""

from __future__ import annotations

from typing import Any

from ..errors import Failure
from .converge import Outcome
from .objects import Object
from .request import Request

AS_GIVEN = ("files", "urls", "kustomize", "images", "namespace", "set_name", "prune", "state", "wait", "timeout")


def listed(value: Any) -> list[Any]:
    """One value or many. Ansible's own lists would split a text at its commas. `from_yaml_all` leaves nulls."""
    if isinstance(value, (list, tuple)):
        return [each for inner in value for each in listed(inner)]
    return [] if value is None else [value]


def request(params: dict[str, Any]) -> Request:
    definitions = listed([params["definitions"], params["definition"]])
    texts = [
        {"name": f"text {number}", "text": each} if isinstance(each, str) else each
        for number, each in enumerate(listed(params["texts"]), 1)
    ]
    if params["kind"] or params["name"] or params["api_version"]:
        is_alone = not (texts or params["files"] or params["urls"] or params["kustomize"])
        if not is_alone or not all(isinstance(each, dict) for each in definitions):
            raise Failure("kind, name and api_version complete a definition that is a mapping. Others name their own.")
        definitions = [_completed(each, params) for each in definitions or [{}]]
    return Request(
        definitions=definitions,
        texts=texts,
        patches=listed(params["patches"]),
        field_manager=params["field_manager"],
        explicit=True,
        **{name: params[name] for name in AS_GIVEN},
    )


def result(outcome: Outcome, diff: bool) -> dict[str, Any]:
    results = [{"changed": changed, "result": item} for item, changed in outcome.live]
    return {
        "changed": outcome.changed,
        "changes": outcome.changes,
        "kept": outcome.kept,
        "objects": outcome.objects,
        "result": {"results": results} if len(outcome.objects) > 1 else results[0]["result"] if results else {},
        "diff": outcome.diff if diff else [],
        "cautions": [*outcome.kept, *(f"{each} does not exist, so it was not patched." for each in outcome.missing)],
    }


def _completed(definition: Object, params: dict[str, Any]) -> Object:
    metadata = definition.get("metadata") or {}
    if isinstance(metadata, dict):
        metadata = {"name": params["name"], **metadata}
    return {"apiVersion": params["api_version"] or "v1", "kind": params["kind"], **definition, "metadata": metadata}
