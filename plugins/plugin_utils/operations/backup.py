"""The controller's half of a backup: if the store is one of its directories, the host's file is brought there."""

from __future__ import annotations

import os
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from ...module_utils import files
from ...module_utils.backup import create, stores
from ...module_utils.backup.labels import Label
from ...module_utils.errors import Failure
from ..actions import Action, Call, Result


def back_up(action: Action, order: dict[str, Any], call: Call) -> Result:
    config, local = order["config"], order["local_store"]
    # From there the login user can send the file by SFTP. Under become, `fetch` reads it into memory.
    with action.temporary_directory() if local and not action.check else nullcontext("") as outbox:
        result = call({**order, "outbox": outbox})
        if result.get("failed") and "remedy" in order:
            raise Failure(f"The backup failed: {str(result.get('msg')).rstrip('.')}. {order['remedy']}")
        if result.get("failed") and "caution" in order:
            action.warn([f"The backup failed: {str(result.get('msg')).rstrip('.')}. {order['caution']}"])
            return {}
        if result.get("failed"):
            return result
        lines = []
        if outbox:
            store, label = stores.Directory(Path(local)), Label(**result["label"])
            _bring(action, f"{outbox}{label.file}", store, label)
            gone = stores.prune(store, label, config["keep_manual"], keep_days=0)
            lines = [*(f"Removed {store}/{name}." for name in gone), f"Backup: {store}/{label.file}"]
        elif local:
            lines = [f"It would be copied to {local}."]
    if not config["recipients"] and (where := local or config["store"]):
        action.warn(
            [
                f"The backup in {where} is not encrypted and holds the cluster's keys: whoever can read it owns "
                "the cluster. Set etcd_backup_recipients to encrypt backups."
            ]
        )
    return {**result, "lines": lines}


def _bring(action: Action, source: str, store: stores.Directory, label: Label) -> None:
    files.make_secret_directory(store.path)
    with create.workspace(store.path) as work:
        files.require_space(work, label.size, f"the backup, which its host keeps as {label.file}")
        staged = work / "fetched"
        action._connection.fetch_file(source, str(staged))
        with open(staged, "rb") as stream:
            os.fsync(stream.fileno())
        store.add(staged, label)
