"""A backup that a playbook orders, under the settings of that run and whatever the timer's are."""

from __future__ import annotations

import os
import shutil
import tempfile
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from .. import files, layout, proxy, sealing
from ..host import part, staging
from ..host.changes import changing
from . import making, rehearsal, stores
from .config import Config, Programs


def back_up(order: dict[str, Any], outbox: str, check: bool) -> dict[str, Any]:
    config = Config(**{**order["config"], "programs": Programs(**order["config"]["programs"])})
    proxy.take(order["proxy"])
    with changing(check) as changes:
        staging.stage([part.parsed(order["tools"])], changes)
    os.umask(0o077)
    with tempfile.NamedTemporaryFile(dir=layout.RUNTIME, prefix="rclone-", buffering=0) as remotes:
        if order["rclone_config"]:
            remotes.write(sealing.received(order["rclone_config"]))
        config = replace(config, rclone_config=remotes.name)
        if check:
            return {"changed": True, "lines": [*(f"It would {step}." for step in changes.done), _predict(config)]}
        upgrade = rehearsal.Order(**order["rehearsal"]) if order.get("rehearsal") else None
        outcome = making.back_up(config, purpose=order["purpose"], upgrade=upgrade)
    if outbox:
        _hand_over(Path(outcome.path), Path(outbox))
    return {"changed": True, **asdict(outcome), "lines": outcome.lines()}


def _predict(config: Config) -> str:
    cluster = making.own_cluster(config)
    endpoint = making.source(config, Path(config.directory))
    if config.store and os.path.exists(config.programs.rclone):
        stores.Remote.of(config, cluster.name).labels()
    return f"It would back up {endpoint} into {' and '.join(filter(None, (config.directory, config.store)))}."


def _hand_over(backup: Path, outbox: Path) -> None:
    """A copy for the directory's owner alone."""
    files.require_space(outbox, backup.stat().st_size, f"a copy of {backup} on its way (see ansible_remote_tmp)")
    with open(backup, "rb") as source, open(outbox / backup.name, "xb") as copy:
        os.fchown(copy.fileno(), outbox.stat().st_uid, -1)
        shutil.copyfileobj(source, copy, files.CHUNK)
