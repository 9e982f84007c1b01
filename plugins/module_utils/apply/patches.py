"""The operator's patches, written as for kustomize."""

from __future__ import annotations

import json
import re
import tempfile
from collections.abc import Sequence
from typing import Any

from ..errors import Failure
from . import secrecy
from .kubectl import Kubectl, Refused, encode, patch_type
from .objects import Object, dig, key
from .sources import Sourced, parse_value

TARGET_FIELDS = ("group", "version", "kind", "namespace", "name", "labelSelector", "annotationSelector")
REQUIREMENT = re.compile(r"\s*(!?)\s*([\w./-]+)\s*(?:(==?|!=)\s*([\w.-]*)|\s(in|notin)\s*\(([^)]*)\))?\s*")


def apply(kubectl: Kubectl, found: Sequence[Sourced], patches: Sequence[Object | str]) -> list[Sourced]:
    result = list(found)
    for number, entry in enumerate(patches, 1):
        name = f"patch {number}"
        target, patch = _understood(kubectl, name, entry)
        chosen = [index for index, (_, item) in enumerate(result) if _matches(name, target, item)]
        if not chosen:
            alike = [str(key(item)) for _, item in result if item["kind"] == target.get("kind")]
            hint = f" There are: {', '.join(alike[:20])}." if alike else ""
            raise Failure(f"Patch {number} matches no object: it looks for {json.dumps(target)}.{hint}")
        for index in reversed(chosen):
            source, item = result[index]
            if dig(patch, "$patch") == "delete":
                del result[index]
            else:
                result[index] = source, _patched(kubectl, name, item, patch)
    return result


def _understood(kubectl: Kubectl, name: str, entry: Any) -> tuple[dict[str, str], Any]:
    """The target and the patch proper."""
    if isinstance(entry, str):
        entry = parse_value(kubectl, name, entry)
    wrapped = isinstance(entry, dict) and "patch" in entry and "kind" not in entry
    target, patch = (entry.get("target"), entry["patch"]) if wrapped else (None, entry)
    if isinstance(patch, str):
        patch = parse_value(kubectl, name, patch)
    if not target and dig(patch, "kind") and dig(patch, "metadata", "name"):
        target = {"kind": patch["kind"], **{field: patch["metadata"].get(field) for field in ("namespace", "name")}}
    if not target or not isinstance(target, dict) or not isinstance(patch, (dict, list)):
        raise Failure(f"{name.capitalize()} must name a kind and a metadata.name, or have a target and a patch.")
    if unknown := sorted(set(target) - set(TARGET_FIELDS)):
        raise Failure(f"The target of {name} has {', '.join(unknown)}. Known are {', '.join(TARGET_FIELDS)}.")
    if isinstance(patch, dict):
        # These say which object is meant, and are not themselves changes.
        patch = {field: value for field, value in patch.items() if field not in ("apiVersion", "kind")}
        if isinstance(patch.get("metadata"), dict):
            patch["metadata"] = {f: value for f, value in patch["metadata"].items() if f not in ("name", "namespace")}
    return {field: str(value) for field, value in target.items() if value}, patch


def _matches(name: str, target: dict[str, str], item: Object) -> bool:
    has = {**key(item)._asdict(), "version": item["apiVersion"].rpartition("/")[2]}
    try:
        return (
            all(re.fullmatch(target[field], value) for field, value in has.items() if field in target)
            and _selects(target.get("labelSelector", ""), item["metadata"].get("labels") or {})
            and _selects(target.get("annotationSelector", ""), item["metadata"].get("annotations") or {})
        )
    except (re.error, ValueError) as error:
        raise Failure(f"The target of {name} is not understood: {error}.") from None


def _selects(selector: str, labels: dict[str, str]) -> bool:
    for text in re.findall(r"(?:[^,(]|\([^)]*\)?)+", selector):
        if not (requirement := REQUIREMENT.fullmatch(text)):
            raise ValueError(f"{text!r} is no selector")
        absent, label, comparison, value, membership, values = requirement.groups()
        allowed = [each.strip() for each in values.split(",")] if membership else [value]
        holds = labels.get(label) in allowed if comparison or membership else label in labels
        if holds == bool(absent or comparison == "!=" or membership == "notin"):
            return False
    return True


def _patched(kubectl: Kubectl, name: str, item: Object, patch: Any) -> Object:
    with tempfile.NamedTemporaryFile("w", prefix="keelson-patch-") as stream:
        json.dump(patch, stream, default=str)
        stream.flush()
        try:
            flags = (f"--type={patch_type(item, patch)}", f"--patch-file={stream.name}", "--filename=-")
            return kubectl.locally(*flags, stdin=encode([item]))[0]
        except Refused as error:
            cause = "kubectl's message is withheld, as it may quote values" if secrecy.is_secret(item) else error
            raise Failure(f"Cannot apply {name} to {key(item)}: {cause}") from None
