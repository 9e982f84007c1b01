"""The note that a restore is under way, and the unpacked backup that lasts as long."""

from __future__ import annotations

import shutil
from pathlib import Path
from typing import Any

from .. import files, layout, record
from ..host.changes import Changes
from ..pki import keys
from .keys import CHOSEN

Order = dict[str, Any]
WORK = Path(layout.RESTORE_WORK)
# Until the restore begins. So a refused attempt takes nothing from an unfinished one.
ATTEMPT = WORK / "attempt"
OPENED = ATTEMPT / "opened"


def discard(order: Order, changes: Changes) -> dict[str, Any]:
    shutil.rmtree(ATTEMPT, ignore_errors=True)
    return {}


def begin(order: Order, changes: Changes) -> dict[str, Any]:
    """Record the restore. The seed also seals the keys that the others are to take."""
    token = order["intent"]["record"]["etcd_token"]
    if order["receivers"] and not (WORK / token).exists():
        OPENED.rename(WORK / token)
        files.sync_directory(WORK)
        discard(order, changes)
    if record.read_stored(layout.RESTORE_RECORD) != order["intent"] and changes.make("record the restore"):
        record.store(layout.RESTORE_RECORD, order["intent"])
    return {"sealed": keys.offer(order["receivers"], str(WORK / token / CHOSEN))}


def finish(order: Order, changes: Changes) -> dict[str, Any]:
    if changes.make("remove the note of the restore, and its unpacked backup"):
        Path(layout.RESTORE_RECORD).unlink(missing_ok=True)
        shutil.rmtree(WORK, ignore_errors=True)
    aside = sorted(Path(order["data_dir"]).glob("member.set-aside-*")) if order["data_dir"] else []
    return {"lines": [f"Old data on {order['host']} is set aside in {path}" for path in aside]}
