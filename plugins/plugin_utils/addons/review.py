"""A step as YAML for people to read, without what may be secret."""

from __future__ import annotations

from typing import Any

import yaml

from ...module_utils.addons.order import Source, Step
from ...module_utils.apply.edits import replace_images
from ...module_utils.download import shown
from . import local

HIDDEN = "(hidden)"


class Dumper(yaml.SafeDumper):
    def represent_str(self, data: str) -> yaml.ScalarNode:
        return self.represent_scalar("tag:yaml.org,2002:str", data, style="|" if "\n" in data else None)


Dumper.add_representer(str, Dumper.represent_str)


def text(step: Step) -> str:
    """The objects, after a comment on all that only the host can resolve."""
    texts = [source for source in step.sources if not source.url and not source.files]
    objects = [*step.definitions, *(item for source in texts for item in local.objects(source.name, source.text))]
    replace_images(objects, step.images)
    rest: dict[str, Any] = {
        "namespace": step.namespace,
        "also from": [_described(source) for source in step.sources if source not in texts],
        "patches": [_masked_patch(patch) for patch in step.patches],
        "images": step.images,
    }
    if release := step.release:
        chart = {**_described(release.chart), "version": release.version}
        rest["Helm release"] = {"name": release.name, "chart": chart, "values": _keys_only(release.values)}
    rest = {name: value for name, value in rest.items() if value}
    comment = "".join(f"# {line}\n" for line in _dump([rest]).splitlines()) if rest else ""
    return comment + _dump([_masked(item) for item in objects])


def _dump(documents: list[Any]) -> str:
    return str(yaml.dump_all(documents, Dumper=Dumper, sort_keys=False, allow_unicode=True, width=120))


def _described(source: Source) -> dict[str, str]:
    described = {"name": source.name, "url": shown(source.url), "sha256": source.sha256}
    return {name: value for name, value in described.items() if value}


def _masked(item: Any) -> Any:
    if isinstance(item, list):
        return [_masked(inner) for inner in item]
    if not isinstance(item, dict):
        return item
    secret = ("data", "stringData", "annotations") if item.get("kind") == "Secret" else ()
    masked = {name: _keys_only(value) if name in secret else _masked(value) for name, value in item.items()}
    if secret and isinstance(item.get("metadata"), dict) and "annotations" in item["metadata"]:
        masked["metadata"]["annotations"] = _keys_only(item["metadata"]["annotations"])
    return masked


def _masked_patch(patch: dict[str, Any]) -> Any:
    """Shown only if it says that it is for another kind than Secret."""
    target = patch.get("target")
    kind = target.get("kind") if isinstance(target, dict) else patch.get("kind")
    return patch if str(kind).isalpha() and kind not in (None, "Secret") else _keys_only(patch)


def _keys_only(value: Any) -> Any:
    return {name: _keys_only(inner) for name, inner in value.items()} if isinstance(value, dict) else HIDDEN
