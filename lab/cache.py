"""Directories that are built once and kept outside the checkout."""

import fcntl
import hashlib
import sys
from collections.abc import Callable
from pathlib import Path

from lab.shell import remove

ROOT = Path("/var/cache/keelson-lab")


def entry(name: str, recipe: object, build: Callable[[Path], object]) -> Path:
    """Return the directory that `build` fills. Another `recipe` gives another directory."""
    directory = ROOT / f"{name}-{hashlib.sha256(repr(recipe).encode()).hexdigest()[:8]}"
    finished = ROOT / f".{directory.name}.done"
    ROOT.mkdir(parents=True, exist_ok=True)
    with (ROOT / f".{directory.name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (finished.exists() and directory.exists()):
            print(f"lab: building {name} (once)", file=sys.stderr, flush=True)
            finished.unlink(missing_ok=True)
            remove(directory)
            directory.mkdir()
            build(directory)  # in place, because a conda environment cannot be moved
            finished.touch()
    return directory
