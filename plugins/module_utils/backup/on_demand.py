"""A backup that a playbook orders, under the settings of that run and whatever the timer's are."""

from __future__ import annotations

import os
import shutil
import tempfile
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from .. import files, layout, proxy, sealing
from ..decoder import decode
from ..errors import Failure
from ..host import part, staging
from ..host.changes import Changes, one_at_a_time
from . import create, note, rehearsal, stores
from .config import Config
from .labels import Label


def back_up(order: dict[str, Any], changes: Changes) -> dict[str, Any]:
    config, check = decode(Config, order["config"]), changes.check
    proxy.take(order["proxy"])
    with one_at_a_time(unless=check):
        staging.stage([decode(part.Part, order["tools"])], changes)
    os.umask(0o077)
    with tempfile.NamedTemporaryFile(dir=layout.RUNTIME, prefix="rclone-", buffering=0) as remotes:
        if order["rclone_config"]:
            remotes.write(sealing.received(order["rclone_config"]))
        config = replace(config, rclone_config=remotes.name)
        if check:
            return {"changed": True, "host_lines": [*(f"It would {step}." for step in changes.done), _predict(config)]}
        upgrade = rehearsal.Rehearsal(**order["rehearsal"]) if order.get("rehearsal") else None
        outcome = create.back_up(config, purpose=order["purpose"], upgrade=upgrade)
    if order["outbox"]:
        _hand_over(Path(outcome.path), Path(order["outbox"]))
    return {"changed": True, **asdict(outcome), "host_lines": outcome.lines()}


def try_store(order: dict[str, Any], changes: Changes) -> dict[str, Any]:
    """Before the timers get a new store, which would otherwise first fail with nobody there."""
    if not changes.make(f"try the backup store {order['store']}"):
        return {}
    proxy.take(order["proxy"])
    tools = decode(part.Part, order["tools"])
    with one_at_a_time():
        staging.stage([tools], changes)
    with tempfile.NamedTemporaryFile(dir=layout.RUNTIME, prefix="rclone-", buffering=0) as remotes:
        remotes.write(sealing.received(order["rclone_config"]))
        store = stores.Remote(tools.downloads[0].paths[0], remotes.name, order["store"], order["cluster_name"])
        try:
            return {"cautions": store.try_out()}
        except Failure as error:
            raise Failure(
                f"etcd_backup_store is {order['store']}, which does not take backups: {str(error).rstrip('.')}. "
                "Create the bucket, and check the address and the key's rights in etcd_backup_rclone_config."
            ) from None


def note_offsite(order: dict[str, Any], changes: Changes) -> None:
    """So that `status` knows it on any control-plane host and from any controller."""
    if changes.make("note that a backup has left the hosts"):
        note.write(Label(**order["label"]).created)


def _predict(config: Config) -> str:
    cluster = create.own_cluster(config)
    endpoint = create.source(config, Path(config.directory))
    if config.store and os.path.exists(config.programs.rclone):
        stores.Remote.of(config, cluster.name).labels()
    return f"It would back up {endpoint} into {' and '.join(filter(None, (config.directory, config.store)))}."


def _hand_over(backup: Path, outbox: Path) -> None:
    """A copy for the directory's owner alone."""
    files.require_space(outbox, backup.stat().st_size, f"a copy of {backup} on its way (see ansible_remote_tmp)")
    with open(backup, "rb") as source, open(outbox / backup.name, "xb") as copy:
        os.fchown(copy.fileno(), outbox.stat().st_uid, -1)
        shutil.copyfileobj(source, copy, files.CHUNK)
