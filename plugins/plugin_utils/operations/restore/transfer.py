"""Bring a backup to the host that opens it. One from another host passes the controller sealed."""

from __future__ import annotations

from itertools import count
from pathlib import Path
from typing import Any

from ansible import constants

from ...actions import Action, Call, Result


def collect(action: Action, order: dict[str, Any], call: Call) -> Result:
    with open(_pieces(), "w") as stream:
        for piece in count():
            result = call({**order, "piece": piece})
            if not result.get("sealed"):
                break
            print(result["sealed"], file=stream)
    return result


def upload_and_open(action: Action, order: dict[str, Any], call: Call) -> Result:
    if not (upload := str(_pieces()) if order["in_pieces"] else order["upload"]):
        return call(order)
    with action.temporary_directory() as inbox:
        action._transfer_file(upload, f"{inbox}backup")  # type: ignore[no-untyped-call]
        _pieces().unlink(missing_ok=True)
        return call({**order, "path": f"{inbox}backup"})


def _pieces() -> Path:
    """Ansible removes its directory as it ends."""
    return Path(constants.DEFAULT_LOCAL_TMP, "sealed-backup")  # type: ignore[attr-defined]
