"""Unmount what pods have mounted, and delete without ever passing a mount point."""

from __future__ import annotations

import fnmatch
import os
import re
from collections.abc import Collection, Sequence
from pathlib import Path

from .. import commands


def points() -> list[str]:
    """In the order of mounting. Unlike a comparison of devices, this also tells of bind mounts."""
    fields = (line.split()[4] for line in Path("/proc/self/mountinfo").read_bytes().splitlines())
    return [os.fsdecode(re.sub(rb"\\([0-7]{3})", lambda code: bytes([int(code[1], 8)]), field)) for field in fields]


def detach(patterns: Sequence[str]) -> None:
    """Lazily, so that a dead file server cannot hold it up."""
    for point in reversed(points()):
        if any(fnmatch.fnmatchcase(point, pattern) for pattern in patterns):
            # It may have gone with its peer. One that stays is not entered.
            commands.attempt(["umount", "--lazy", "--no-canonicalize", point])


def delete(path: str, mounted: Collection[str]) -> list[str]:
    """Returns the mount points that were left, with all that is in them."""
    if path in mounted:
        return [path]
    if os.path.islink(path) or not os.path.isdir(path):
        os.unlink(path)
        return []
    left = [point for name in os.listdir(path) for point in delete(os.path.join(path, name), mounted)]
    if not left:
        os.rmdir(path)
    return left
