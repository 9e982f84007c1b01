"""Images ahead of the kubelet: pulled early, or loaded from a bundle and pinned so that it does not collect them."""

from __future__ import annotations

import os
import re
import urllib.parse
from collections.abc import Sequence
from typing import Any

from .. import commands, files, layout, record
from ..errors import Failure
from .changes import Changes
from .part import recorded

LABEL, PIN = "keelson.k8s/bundle", "io.cri-containerd.pinned"
# Without it, no run has to ask containerd.
USED = f"{layout.STATE}/bundle.json"
LOAD_SECONDS = 1800
# ctr would never give up a layer that has stalled, and the kubelet's pull waits for that layer.
EARLY_PULL_SECONDS = 120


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


def pull_early(names: Sequence[str]) -> None:
    """While the run goes on. Nothing depends on it: the kubelet pulls what it lacks, and reports what fails."""
    properties = ("PartOf=containerd.service", f"RuntimeMaxSec={EARLY_PULL_SECONDS}", "StandardOutput=null")
    start = ["systemd-run", "--no-block", "--collect", *(f"--property={each}" for each in properties)]
    for number, name in enumerate(names):
        pull = _ctr("pull", f"--hosts-dir={layout.CONTAINERD_REGISTRIES}", name)
        commands.attempt([*start, f"--unit=keelson-pull-{number}", *pull])


def _ctr(*words: str) -> list[str]:
    runtime = recorded("containerd")
    program = runtime.links.get(f"{layout.COMMANDS}/ctr", "ctr") if runtime else "ctr"
    return [program, "--namespace=k8s.io", "images", *words]
