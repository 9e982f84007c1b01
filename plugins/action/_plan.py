"""Make the plan of an operation, or refuse it with every problem."""

from __future__ import annotations

from collections.abc import Callable

from ..plugin_utils.actions import Action, Result
from ..plugin_utils.operations import cluster, etcd, kubeconfig, maintain, remove_node, reset, rotate, smoke
from ..plugin_utils.operations.adopt import stages as adoption
from ..plugin_utils.operations.restore import stages
from ..plugin_utils.phases.plan import CONCLUDE, Plan, packed

OPERATIONS: dict[str, Callable[[Action], Plan]] = {
    "adopt": adoption.decide,
    "cluster": cluster.decide,
    "etcd_backup": etcd.decide_backup,
    "etcd_defrag": etcd.decide_defrag,
    "etcd_start": etcd.decide_start,
    "etcd_stop": etcd.decide_stop,
    "kubeconfig": kubeconfig.decide,
    "maintain": maintain.decide,
    "remove_node": remove_node.decide,
    "reset": reset.decide,
    "restore_search": stages.decide_search,
    "restore_source": stages.decide_source,
    "restore_replacement": stages.decide_replacement,
    "rotate": rotate.decide,
    "smoke": smoke.decide,
}


class ActionModule(Action):
    def act(self) -> Result:
        plan = OPERATIONS[self._task.args["operation"]](self)
        plan.problems.stop_if_any()
        self.warn(plan.problems.warnings)
        self.say(*plan.intro)
        # The report sees from its play's hosts which of them have failed.
        involved = dict.fromkeys([self.host, *(host for orders in plan.steps.values() for host in orders)])
        return {
            "steps": packed(plan.calls()),
            "plays": {CONCLUDE: list(involved) if plan.summary else [], **plan.hosts_of_plays()},
            "api": plan.api or self.host,
            "summary": plan.summary,
            "complete": plan.complete,
            **plan.facts,
        }
