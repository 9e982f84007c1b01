"""Tell the operator something in plain lines, or stop the run with what several hosts have found."""

from __future__ import annotations

from typing import Any

from ..plugin_utils.actions import Action, Result
from ..plugin_utils.problems import Problems


class ActionModule(Action):
    def act(self, task_vars: dict[str, Any]) -> Result:
        problems = Problems()
        for host, result in dict(self._task.args.get("findings", {})).items():
            for sentence in result.get("problems", ()):
                problems.refuse(sentence, host)
        problems.stop_if_any()
        if lines := self._task.args.get("lines"):
            self.say(*lines)
        return {}
