"""Make the plan of `maintain`, `remove_node` or `reset`."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from ..plugin_utils import survey
from ..plugin_utils.actions import Action, Result
from ..plugin_utils.deciding import maintenance, removal, reset
from ..plugin_utils.deciding.asking import Asked
from ..plugin_utils.problems import Problems
from ..plugin_utils.settings.arguments import HostArguments, ResetArguments

OPERATIONS = {"maintain": maintenance.plan, "remove_node": removal.plan, "reset": reset.plan}


class ActionModule(Action):
    def act(self, task_vars: dict[str, Any]) -> Result:
        operation, found = self._task.args["operation"], survey.take(self, task_vars)
        if operation == "reset":
            # It goes by the hosts' records, and a wrong inventory may be the very reason for it.
            found = replace(found, problems=Problems())
        given = found.arguments(ResetArguments if operation == "reset" else HostArguments)
        asked = Asked(
            nodes=[word.strip() for word in given.node],
            confirm=given.confirm.strip().lower(),
            in_limit=frozenset(task_vars["ansible_play_hosts_all"]),
            skips_backup=isinstance(given, ResetArguments) and given.skip_backup,
        )
        found.problems.stop_if_any()
        plan = OPERATIONS[operation](found.cluster, asked, found.problems)
        found.problems.stop_if_any()
        self.warn(found.problems.warnings)
        self.say(plan.intent)
        return {
            "steps": plan.steps,
            "plays": {
                **{step: list(orders) for step, orders in plan.steps.items()},
                "conclude": [task_vars["inventory_hostname"]],
            },
            "summary": ["Nothing was changed, as this was only a check."] if self._task.check_mode else plan.summary,
            "complete": plan.complete,
        }
