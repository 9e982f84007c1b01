"""What servers keep of a restore while it lasts: its intent, noted before anything stops, and the unpacked backup."""

from __future__ import annotations

import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .. import files, layout, record
from ..backup.keys import CHOSEN
from ..host.changes import Changes
from ..pki import keys
from ..record import ClusterRecord

WORK = Path(layout.RESTORE_WORK)
# Until the restore begins. So a refused attempt takes nothing from an unfinished one.
ATTEMPT = WORK / "attempt"
OPENED = ATTEMPT / "opened"


@dataclass(frozen=True)
class Intent:
    # With the restore's generation and token.
    record: ClusterRecord
    # The etcd host that holds the opened backup and becomes the first member.
    seed: str
    # What the operator asked for, as NAME=VALUE. Empty for the newest backup.
    request: str
    # What that turned out to be, in words.
    source: str
    # Name to address of the old servers that the operator has declared fenced.
    fenced: dict[str, str]
    # The seed fills these in once it has proved the backup.
    snapshot_sha256: str = ""
    bump: int = 0


def discard(order: dict[str, Any], changes: Changes) -> None:
    shutil.rmtree(ATTEMPT, ignore_errors=True)


def begin(order: dict[str, Any], changes: Changes) -> dict[str, Any]:
    """Record the restore. The seed also seals the keys that the others are to take."""
    token = order["intent"]["record"]["etcd_token"]
    if order["receivers"] and not (WORK / token).exists():
        OPENED.rename(WORK / token)
        files.sync_directory(WORK)
        discard(order, changes)
    if record.read_stored(layout.RESTORE_RECORD) != order["intent"] and changes.make("record the restore"):
        record.store(layout.RESTORE_RECORD, order["intent"])
    return {"sealed": keys.offer(order["receivers"], str(WORK / token / CHOSEN))}


def finish(order: dict[str, Any], changes: Changes) -> dict[str, Any]:
    if changes.make("remove the note of the restore, and its unpacked backup"):
        Path(layout.RESTORE_RECORD).unlink(missing_ok=True)
        shutil.rmtree(WORK, ignore_errors=True)
    aside = sorted(Path(order["data_dir"]).glob("member.set-aside-*")) if order["data_dir"] else []
    return {"lines": [f"Old data on {order['host']} is set aside in {path}" for path in aside]}
