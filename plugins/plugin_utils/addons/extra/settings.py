"""How an operator lists manifests and Helm releases."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

from ...settings import kinds
from ...settings.declaration import setting
from .. import entries, overrides
from ..entries import Entry

COMMON: dict[str, kinds.Kind[Any]] = {
    "name": entries.name,
    "namespace": entries.namespace,
    "state": kinds.choice("present", "absent"),
    "wait": kinds.boolean,
}
DEFAULTS: Entry = {"namespace": "default", "state": "present", "wait": True}


@kinds.kind("URL")
def repository(value: Any) -> str:
    word = kinds.text.parse(value).strip()
    is_registry = word.startswith("oci://")
    return kinds.url.parse(f"https{word[3:]}").replace("https", "oci", 1) if is_registry else kinds.url.parse(word)


_manifest = entries.manifest(
    **COMMON, patches=overrides.patches, images=overrides.images, before_releases=kinds.boolean
)
_release = kinds.record(
    "release",
    {
        **COMMON,
        "chart": kinds.matching("chart", r"[^-\n][^\n]*", "Give a chart's name, URL or path."),
        "repo": repository,
        "version": kinds.matching("version", r"v?[0-9][\w.+-]*", "Give one exact version, such as 1.2.3."),
        "sha256": kinds.sha256,
        "values": kinds.mapping,
        "values_files": kinds.list_of(kinds.source_path),
        "timeout": kinds.duration_between("1s", "1d"),
        "rollback": kinds.boolean,
        "ignore_drift": kinds.boolean,
    },
    "name",
)


@kinds.kind("manifest")
def manifest(value: Any) -> Entry:
    entry = DEFAULTS | _manifest.parse(value)
    if "name" not in entry:
        where = next((entry[origin] for origin in entries.ORIGINS if isinstance(entry.get(origin), str)), "")
        stem = re.sub(r"(\.(ya?ml|json|j2))+$", "", PurePosixPath(where.partition("?")[0]).name.lower())
        entry["name"] = re.sub("[^a-z0-9]+", "-", stem)[:53].strip("-")
    if not entry["name"]:
        raise ValueError("Give it a name.")
    return entry


@kinds.kind("release")
def release(value: Any) -> Entry:
    entry = DEFAULTS | _release.parse(value)
    if entry["state"] == "absent":
        return entry
    if "chart" not in entry:
        raise ValueError("Give chart.")
    is_versioned = "repo" in entry or entry["chart"].startswith("oci://")
    if is_versioned and "version" not in entry:
        raise ValueError("Give version, so that no run upgrades the release by surprise.")
    if "version" in entry and not is_versioned:
        raise ValueError("Give repo, the URL of the chart's repository; or no version, for an archive or a directory.")
    if "repo" in entry and "/" in entry["chart"]:
        raise ValueError("With repo, give the chart's name alone.")
    if re.match(r"oci://[^/]*@", entry["chart"]):
        raise ValueError("Give chart without user and password. Logins go in download_servers.")
    if entry.get("repo", "").startswith("oci://"):
        entry["chart"] = f"{entry.pop('repo')}/{entry['chart']}"
    if not is_versioned:
        entry["chart"] = (kinds.url if "://" in entry["chart"] else kinds.source_path).parse(entry["chart"])
    return entry


@dataclass(frozen=True)
class ExtraSettings:
    kube_extra_manifests: list[Entry] = setting(
        kinds.numbered(manifest), [], "Your files, templates, kustomizations, URLs and definitions.", secret=True
    )
    kube_helm_releases: list[Entry] = setting(kinds.numbered(release), [], "Your Helm releases.", secret=True)
