"""Carry out a host's share of one step, or skip a host that has none."""

from __future__ import annotations

import json
from typing import Any

from ..module_utils.errors import Failure
from ..plugin_utils import progress
from ..plugin_utils.actions import Action, Result
from ..plugin_utils.bundle import delivery
from ..plugin_utils.operations import backup, kubeconfig
from ..plugin_utils.operations.restore import transfer
from ..plugin_utils.phases import steps

# The functions of which the controller does a half.
CONTROLLER_HALVES = {
    steps.BACK_UP: backup.back_up,
    steps.HAND_OUT_KUBECONFIG: kubeconfig.write,
    steps.VERIFY.runs: kubeconfig.write_if_verified,
    steps.SEND_BACKUP: transfer.collect,
    steps.OPEN_BACKUP: transfer.upload_and_open,
}


class ActionModule(Action):
    def act(self) -> Result:
        step = steps.STEPS.get(self._task.args["name"])
        if not step or not isinstance(step.runs, str):
            raise Failure(f"phases/steps.py has no step {self._task.args['name']} with a task of its own.")
        planned = self.task_vars[step.plan]["steps"].get(step.name, {}).get(self.host)
        if planned is None:
            return {"skipped": True}
        module, function = step.runs.split(".")
        order = {name: self._resolved(value) for name, value in json.loads(planned).items()}
        with progress.watched(self) as progress_file:

            def call(order: dict[str, Any]) -> Result:
                arguments = {"function": function, "order": order, "progress_file": progress_file}
                return self.call(module, arguments) if self.check else delivery.call(self, module, arguments)

            half = CONTROLLER_HALVES.get(step.runs)
            result = half(self, order, call) if half else call(order)
        self.say(*(f"{self.host}: {line}" for line in result.pop("host_lines", ())), *result.pop("lines", ()))
        return {"failed": True, "msg": result["error"]} if "error" in result else result

    def _resolved(self, value: Any) -> Any:
        if not (isinstance(value, dict) and steps.REFERENCE in value):
            return value
        name, host, *keys = value[steps.REFERENCE]
        found: Any = self.result_of(steps.STEPS[name], host)
        for key in keys:
            found = found.get(key) if found else None
        return found
