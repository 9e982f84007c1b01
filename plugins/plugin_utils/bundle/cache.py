"""download_run_once: the controller fetches each file once in a run, for all the hosts that lack it."""

from __future__ import annotations

import fcntl
import hashlib
from collections.abc import Callable
from pathlib import Path

from ansible import constants

from ...module_utils import download, files
from ...module_utils.errors import Failure
from ...module_utils.host import binaries
from ...module_utils.host.part import Download
from .index import Entry

GIVEN_UP = "given-up"


def fetch(wanted: Download, warn: Callable[[list[str]], None]) -> Entry | None:
    """Each host's task is a process, and the first to ask fetches. After a failure, hosts help themselves."""
    # Ansible makes its parent for this run, and removes it.
    directory = Path(constants.DEFAULT_LOCAL_TMP, "keelson-downloads")  # type: ignore[attr-defined]
    directory.mkdir(exist_ok=True)
    path = directory / hashlib.sha256(f"{wanted.upstream} {wanted.sha256}".encode()).hexdigest()
    with path.with_suffix(".sha256").open("a+") as note:
        fcntl.flock(note, fcntl.LOCK_EX)
        note.seek(0)
        if digest := note.read():
            return Entry(str(path), digest)
        if (directory / GIVEN_UP).exists():
            return None
        try:
            digest = binaries.expected_digest(wanted)
            with files.replacing(path, 0o600) as stream:
                download.save(wanted.url, stream, digest)
        except (Failure, OSError) as error:
            if not (directory / GIVEN_UP).exists():
                (directory / GIVEN_UP).touch()
                warn([f"download_run_once: {error} That was on the controller, so each host downloads for itself."])
            return None
        note.write(digest)
        return Entry(str(path), digest)
