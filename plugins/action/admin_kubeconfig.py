"""Bring a kubeconfig to the controller, sealed for a key that never leaves this process."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import yaml

from ..module_utils import files, sealing
from ..module_utils.pki import kubeconfig
from ..plugin_utils import kubeconfigs, outputs
from ..plugin_utils.actions import Action, Result


class ActionModule(Action):
    _requires_connection = True

    def act(self, task_vars: dict[str, Any]) -> Result:
        order = self._task.args["order"]
        person, merges = order.get("person"), order.get("merge_as")
        directory = outputs.artifacts(order["directory"], task_vars["ansible_inventory_sources"])
        path = Path(order.get("path") or directory / f"{person['name'] if person else 'admin'}.conf")
        if self._task.check_mode and not order["live"]:
            return {"changed": True, "path": str(path)}
        key = sealing.new_key()
        arguments = {"receiver": sealing.public(key), "person": person}
        result: Result = self._execute_module("keelson.k8s.admin_kubeconfig", arguments, task_vars=task_vars)
        if result.get("failed"):
            return result
        issued = kubeconfig.parse(sealing.unseal(result["sealed"], key))
        assert issued
        ours = kubeconfigs.build(issued, order["servers"], *((person["name"], person["namespace"]) if person else ()))
        before = path.read_bytes() if path.exists() else b""
        held = kubeconfigs.loads(before, str(path)) if person or order.get("path") else {}
        if person:
            kubeconfigs.keep_fresh_credentials(ours, held)
        if merges:
            whole = kubeconfigs.merged(held, ours, merges, str(path))
            content = before if whole == held else yaml.safe_dump(whole, allow_unicode=True, sort_keys=False).encode()
        else:
            kubeconfigs.refuse_to_lose(held if order.get("path") else {}, ours, str(path))
            content = kubeconfigs.dumps(ours)
        if content != before and not self._task.check_mode:
            files.make_secret_directory(path.parent)
            files.write(path.resolve(), content, 0o600)
        return {"changed": content != before, "path": str(path), "context": ours["current-context"]}
