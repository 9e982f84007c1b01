"""Bring the admin kubeconfig to the controller, sealed for a key that never leaves this process."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Any

from ..module_utils import files, sealing
from ..plugin_utils.actions import Action, Result


class ActionModule(Action):
    _requires_connection = True

    def act(self, task_vars: dict[str, Any]) -> Result:
        order = self._task.args["order"]
        path = Path(order["directory"] or _beside_inventory(task_vars), "admin.conf")
        if self._task.check_mode and not order["live"]:
            return {"changed": True, "path": str(path)}
        key = sealing.new_key()
        result: Result = self._execute_module(
            "keelson.k8s.admin_kubeconfig", {"receiver": sealing.public(key)}, task_vars=task_vars
        )
        if result.get("failed"):
            return result
        content = _pointed_at(order["servers"], json.loads(sealing.unseal(result["sealed"], key)))
        changed = not path.exists() or path.read_bytes() != content
        if changed and not self._task.check_mode:
            files.make_secret_directory(path.parent)
            files.write(path, content, 0o600)
        return {"changed": changed, "path": str(path)}


def _beside_inventory(task_vars: dict[str, Any]) -> str:
    source = next((source for source in task_vars["ansible_inventory_sources"] if os.path.exists(source)), ".")
    return os.path.join(os.path.abspath(source if os.path.isdir(source) else os.path.dirname(source)), ".artifacts")


def _pointed_at(servers: dict[str, str], config: dict[str, Any]) -> bytes:
    cluster, current = config["clusters"][0]["cluster"], next(iter(servers))
    user = f"admin@{current}"
    config["users"][0]["name"] = user
    config["clusters"] = [{"name": name, "cluster": {**cluster, "server": url}} for name, url in servers.items()]
    config["contexts"] = [{"name": name, "context": {"cluster": name, "user": user}} for name in servers]
    config["current-context"] = current
    return json.dumps(config, indent=2).encode() + b"\n"
