"""Make the plan of a playbook that looks after etcd."""

from __future__ import annotations

from typing import Any

from ..plugin_utils import survey
from ..plugin_utils.actions import Action, Result
from ..plugin_utils.deciding.etcd_care import Planner
from ..plugin_utils.settings.arguments import EtcdArguments

OPERATIONS = {"backup": Planner.backup, "stop": Planner.stop, "start": Planner.start, "defrag": Planner.defrag}


class ActionModule(Action):
    def act(self, task_vars: dict[str, Any]) -> Result:
        found, operation = survey.take(self, task_vars), self._task.args["operation"]
        node, problems = found.arguments(EtcdArguments, destroys=operation == "stop").node.strip(), found.problems
        planner = Planner(f"etcd_{operation}", found.cluster, node, task_vars["ansible_play_hosts_all"], problems)
        orders = OPERATIONS[operation](planner)
        problems.stop_if_any()
        self.warn(problems.warnings)
        return {"orders": orders, "plays": {"etcd_care": list(orders)}, "complete": planner.complete}
