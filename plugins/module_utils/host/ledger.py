"""What we have added to a host, noted before it is there, so that a reset also undoes half an install."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterable
from pathlib import Path

from .. import files, layout, record

PATH = f"{layout.STATE}/added.json"
ORIGINALS = f"{layout.STATE}/originals"
PACKAGES, USERS, GROUPS, PATHS, RULES = "packages", "users", "groups", "paths", "ufw rules"
# Data directories that were in use before we came.
INHERITED = "inherited"


def listed(kind: str) -> list[str]:
    return list((record.read_stored(PATH) or {}).get(kind, ()))


def note(kind: str, names: Iterable[str]) -> None:
    _store(kind, {*listed(kind), *names})


def strike(kind: str, name: str) -> None:
    _store(kind, set(listed(kind)) - {name})


def take_over(path: str) -> None:
    """Keep the host's own file of that name."""
    if path in listed(PATHS):
        return
    _original(path).unlink(missing_ok=True)
    if os.path.lexists(path):
        files.make_directory(ORIGINALS, 0o700)
        files.make_directory(_original(path).parent)
        shutil.copy2(path, _original(path), follow_symlinks=False)
    note(PATHS, [path])


def give_back(path: str) -> None:
    Path(path).unlink(missing_ok=True)
    if os.path.lexists(_original(path)):
        shutil.copy2(_original(path), path, follow_symlinks=False)
    # The copy stays, so that this can be repeated.
    strike(PATHS, path)


def forget_originals(paths: Iterable[str]) -> None:
    for path in paths:
        _original(path).unlink(missing_ok=True)


def _original(path: str) -> Path:
    return Path(ORIGINALS + path)


def _store(kind: str, names: set[str]) -> None:
    if names != set(listed(kind)):
        record.store(PATH, {**(record.read_stored(PATH) or {}), kind: sorted(names)})
