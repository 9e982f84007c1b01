"""Bring a backup to the host that opens it. One from another host passes the controller sealed."""

from __future__ import annotations

from itertools import count
from pathlib import Path
from typing import Any

from ansible import constants

from ..plugin_utils.actions import Action, Result


class ActionModule(Action):
    _requires_connection = True
    _supports_check_mode = False
    TRANSFERS_FILES = True

    def act(self, task_vars: dict[str, Any]) -> Result:
        # Ansible removes this directory as it ends.
        pieces = Path(constants.DEFAULT_LOCAL_TMP, "sealed-backup")  # type: ignore[attr-defined]
        work = self._collect if self._task.args["step"] == "collect" else self._open
        try:
            return work(dict(self._task.args["order"]), pieces, task_vars)
        finally:
            self._remove_tmp_path(self._connection._shell.tmpdir)  # type: ignore[no-untyped-call]

    def _collect(self, order: dict[str, Any], pieces: Path, task_vars: dict[str, Any]) -> Result:
        with open(pieces, "w") as stream:
            for piece in count():
                result = self._step("send", {**order, "piece": piece}, task_vars)
                if not result.get("sealed"):
                    break
                print(result["sealed"], file=stream)
        return result

    def _open(self, order: dict[str, Any], pieces: Path, task_vars: dict[str, Any]) -> Result:
        if upload := str(pieces) if order["in_pieces"] else order["upload"]:
            order["path"] = self._connection._shell.join_path(self._connection._shell.tmpdir, "backup")
            self._transfer_file(upload, order["path"])  # type: ignore[no-untyped-call]
            pieces.unlink(missing_ok=True)
        return self._step("open", order, task_vars)

    def _step(self, step: str, order: dict[str, Any], task_vars: dict[str, Any]) -> Result:
        result: Result = self._execute_module(
            "keelson.k8s.restore_step", {"step": step, "order": order}, task_vars=task_vars
        )
        return result
