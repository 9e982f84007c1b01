"""Have a host make a backup and, if the store is a directory on the controller, bring it there."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from ..module_utils import files
from ..module_utils.backup import making, stores
from ..module_utils.backup.labels import Label
from ..module_utils.errors import Failure
from ..plugin_utils.actions import Result
from ..plugin_utils.bundle.delivery import Delivering


class ActionModule(Delivering):
    def act(self, task_vars: dict[str, Any]) -> Result:
        order = self._task.args["order"]
        config, local = order["config"], order["local_store"]
        # Private to the login user, who can then send the file by SFTP. Under become, `fetch` reads it into memory.
        outbox = self._make_tmp_path() if local and not self._task.check_mode else ""
        try:
            arguments = {"order": order, "outbox": outbox}
            result = self.supplied("keelson.k8s.etcd_backup", arguments, task_vars, not self._task.check_mode)
            if result.get("failed") and "remedy" in order:
                raise Failure(f"The backup failed: {str(result.get('msg')).rstrip('.')}. {order['remedy']}")
            if result.get("failed") and "caution" in order:
                self.warn([f"The backup failed: {str(result.get('msg')).rstrip('.')}. {order['caution']}"])
                return {}
            if result.get("failed"):
                return result
            lines = [f"{task_vars['inventory_hostname']}: {line}" for line in result.pop("lines")]
            if outbox:
                store, label = stores.Directory(Path(local)), Label(**result["label"])
                self._bring(f"{outbox}{label.file}", store, label)
                gone = stores.prune(store, label, config["keep_manual"], keep_days=0)
                lines += [*(f"Removed {store}/{name}." for name in gone), f"Backup: {store}/{label.file}"]
            elif local:
                lines.append(f"It would be copied to {local}.")
        finally:
            if outbox:
                self._remove_tmp_path(outbox, force=True)  # type: ignore[no-untyped-call]
        self.say(*lines)
        if not config["recipients"] and (where := local or config["store"]):
            self.warn(
                [
                    f"The backup in {where} is not encrypted and holds the cluster's keys: whoever can read it owns "
                    "the cluster. Set etcd_backup_recipients to encrypt backups."
                ]
            )
        return result

    def _bring(self, source: str, store: stores.Directory, label: Label) -> None:
        files.make_secret_directory(store.path)
        with making.workspace(store.path) as work:
            files.require_space(work, label.size, f"the backup, which its host keeps as {label.file}")
            staged = work / "fetched"
            self._connection.fetch_file(source, str(staged))
            with open(staged, "rb") as stream:
                os.fsync(stream.fileno())
            store.add(staged, label)
