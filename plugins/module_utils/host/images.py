"""Images from a bundle: loaded into containerd, and pinned so that the kubelet does not collect them."""

from __future__ import annotations

import os
import re
import urllib.parse
from typing import Any

from .. import commands, files, layout, record
from ..errors import Failure
from .changes import Changes
from .part import recorded

LABEL, PIN = "keelson.k8s/bundle", "io.cri-containerd.pinned"
# Without it, no run has to ask containerd.
USED = f"{layout.STATE}/bundle.json"
LOAD_SECONDS = 1800


def mark(sha256: str) -> str:
    return sha256[:16]


def pinned() -> dict[str, str]:
    """By name, the mark of the archive that each came from."""
    if not os.path.exists(USED):
        return {}
    listing = commands.attempt(_ctr("list", f'labels."{PIN}"==pinned')).stdout
    return dict(re.findall(rf"^(\S+) .*{re.escape(LABEL)}=(\w+)", listing, re.MULTILINE))


def load(order: dict[str, Any], changes: Changes) -> None:
    """Its `archives` has the url and sha256 of each by name. Those `released` are left to the kubelet."""
    for name, archive in order["archives"].items():
        if changes.make(f"load the image {name}"):
            path = urllib.parse.unquote(urllib.parse.urlsplit(archive["url"]).path)
            if files.sha256(path) != archive["sha256"]:
                raise Failure(f"The bundle's copy of {name} is damaged. Run the playbook bundle again.")
            record.store(USED, {})
            commands.run(_ctr("import", "--local", path), timeout=LOAD_SECONDS)
            commands.run(_ctr("label", name, f"{PIN}=pinned", f"{LABEL}={mark(archive['sha256'])}"))
    for name in order["released"]:
        if changes.make(f"unpin the image {name}"):
            commands.run(_ctr("label", name, f"{PIN}=", f"{LABEL}="))


def _ctr(*words: str) -> list[str]:
    runtime = recorded("containerd")
    program = runtime.links.get(f"{layout.COMMANDS}/ctr", "ctr") if runtime else "ctr"
    return [program, "--namespace=k8s.io", "images", *words]
