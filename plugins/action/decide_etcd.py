"""Make the plan of a playbook that looks after etcd."""

from __future__ import annotations

from typing import Any

from ..plugin_utils import survey
from ..plugin_utils.actions import Action, Result
from ..plugin_utils.deciding.etcd_care import Planner
from ..plugin_utils.settings import arguments

OPERATIONS = {"backup": Planner.backup, "stop": Planner.stop, "start": Planner.start, "defrag": Planner.defrag}


class ActionModule(Action):
    def act(self, task_vars: dict[str, Any]) -> Result:
        found, node = survey.take(self, task_vars), str(self._task.args["node"]).strip()
        if self._task.args["operation"] == "stop":
            arguments.refuse_near_misses(["node"], found.variables.typed, found.problems)
        operation, problems = self._task.args["operation"], found.problems
        planner = Planner(f"etcd_{operation}", found.cluster, node, task_vars["ansible_play_hosts_all"], problems)
        orders = OPERATIONS[operation](planner)
        problems.stop_if_any()
        self.warn(problems.warnings)
        return {"orders": orders, "plays": {"etcd_care": list(orders)}, "complete": planner.complete}
