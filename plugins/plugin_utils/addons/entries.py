"""The entries by which an operator names manifests."""

from __future__ import annotations

from typing import Any

from ..settings import kinds
from ..settings.kinds import Kind

Entry = dict[str, Any]

name = kinds.matching(
    "name", r"[a-z0-9]([a-z0-9-]{0,51}[a-z0-9])?", "Give at most 53 letters, digits and inner hyphens.", True
)
namespace = kinds.matching("namespace", r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?", "Give a namespace's name.", True)
ORIGINS: dict[str, Kind[Any]] = {
    "url": kinds.url,
    "file": kinds.source_path,
    "template": kinds.source_path,
    "kustomize": kinds.source_path,
    "definition": kinds.list_of(kinds.mapping),
}


def manifest(**more: Kind[Any]) -> Kind[Entry]:
    """A URL or a path alone stands for the mapping that it looks like."""
    full = kinds.record("manifest", {**ORIGINS, "sha256": kinds.sha256, **more})

    def parse(value: Any) -> Entry:
        if isinstance(value, str):
            value = {"url" if "://" in value else "template" if value.strip().endswith(".j2") else "file": value}
        entry = full.parse(value)
        given = len(ORIGINS.keys() & entry.keys())
        if given > 1 or not (given or entry.get("state") == "absent"):
            raise ValueError(f"Give one of {', '.join(ORIGINS)}.")
        if "sha256" in entry and "url" not in entry:
            raise ValueError("Give sha256 only with url.")
        return entry

    return Kind(full.name, parse)
