"""The control plane's files that may hold secrets, on their way from a host to the artifacts."""

from __future__ import annotations

import shutil
from collections.abc import Mapping
from pathlib import Path

from ansible import constants

from ...module_utils import files, sealing

FOLDER = "adopted-files"


def receive(sealed: Mapping[str, str], key: int) -> None:
    """By digest. A task's result would show them to callbacks."""
    for digest, content in sealed.items():
        files.write(waiting(digest), sealing.unseal(content, key), 0o600)


def waiting(digest: str) -> Path:
    """Ansible removes that directory as it ends."""
    return Path(constants.DEFAULT_LOCAL_TMP, "keelson-adopt", digest)  # type: ignore[attr-defined]


def deliver(digest: str, target: Path) -> None:
    files.make_secret_directory(target.parent)
    with waiting(digest).open("rb") as source, files.replacing(target, 0o600) as copy:
        shutil.copyfileobj(source, copy)
