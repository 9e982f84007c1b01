"""Gather a host's share of the status report, or write the archive."""

from __future__ import annotations

from ..plugin_utils.actions import Action, Result
from ..plugin_utils.operations import status_report


class ActionModule(Action):
    def act(self) -> Result:
        if self._task.args.get("plan"):
            return status_report.trials(self)
        if self._task.args.get("write"):
            status_report.write(self)
        else:
            status_report.gather(self)
        return {}
