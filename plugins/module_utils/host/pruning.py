"""Clear old programs when a host has moved on to another version."""

from __future__ import annotations

import shutil
from contextlib import suppress
from pathlib import Path

from .changes import Changes
from .part import Part, all_recorded

# A container is stopped and entered with the runc and the shim that started it.
BUNDLES = Path("/run/containerd/io.containerd.runtime.v2.task")


def clear(former: Part, part: Part, changes: Changes) -> None:
    """When the last part leaves a version, that one stays as the previous, and those that nothing uses go."""
    parts = [part, *(other for other in all_recorded().values() if other.name != part.name)]
    used = {Path(download.directory) for each in parts for download in each.downloads}
    for previous in {Path(download.directory) for download in former.downloads} - used:
        for version in sorted(set(previous.parent.glob("*")) - used - {previous}):
            if not _serves_a_container(version) and changes.make(f"remove {version}"):
                shutil.rmtree(version)


def _serves_a_container(version: Path) -> bool:
    for note in (*BUNDLES.glob("*/*/options.json"), *BUNDLES.glob("*/*/shim-binary-path")):
        with suppress(FileNotFoundError):
            if f"{version}/" in note.read_text():
                return True
    return False
