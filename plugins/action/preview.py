"""End a run with what it would change, or has changed."""

from __future__ import annotations

from typing import Any

from ..plugin_utils.actions import Action, Result
from ..plugin_utils.deciding import preview


class ActionModule(Action):
    def act(self, task_vars: dict[str, Any]) -> Result:
        hosts, check = self._task.args["hosts"], bool(self._task.check_mode)
        objects = [sentence for result in self._task.args["results"] for sentence in result.get("changes", ())]
        if check:
            self.say(*preview.lines(hosts, objects))
        return {"plan": {"check": check, "drift": bool(hosts or objects), "hosts": hosts, "objects": objects}}
