"""Our containerd takes the place of the one that a host was adopted with. The old shims serve their pods on."""

from __future__ import annotations

from pathlib import Path

from .. import files
from ..errors import Failure
from ..host import convergence, systemd
from ..host.changes import Changes
from ..host.part import DAEMONS, forget
from . import old_units
from .findings import CONTAINERD


def replace_containerd(order: convergence.Convergence, changes: Changes) -> None:
    packages = old_units.unheld_packages([CONTAINERD])
    if packages and changes.make(f"hold the packages {', '.join(packages)}"):
        old_units.mark("hold", packages)
    before = {path: Path(path).read_bytes() if Path(path).exists() else None for path in old_units.shadows(CONTAINERD)}
    if before and changes.make(f"hide {', '.join(before)}"):
        old_units.shadow(CONTAINERD)
    try:
        convergence.converge(order, changes)
    except Failure:
        if not changes.check:
            # It has been rolled back, and the next run is to find it foreign again.
            forget(CONTAINERD)
            old_units.mark("unhold", packages)
            for path, content in before.items():
                if content is None:
                    Path(path).unlink()
                else:
                    files.write(path, content, 0o644)
            if before:
                systemd.control("daemon-reload")
                systemd.control("restart", DAEMONS[CONTAINERD])
        raise
