"""End a run with what it has changed or would change, or with what several hosts have found in its way."""

from __future__ import annotations

from typing import Any

from ..module_utils.errors import Failure
from ..plugin_utils.actions import Action, Result
from ..plugin_utils.phases import report, steps
from ..plugin_utils.problems import Problems, listed


class ActionModule(Action):
    def act(self) -> Result:
        subject = self._task.args.get("of", "run")
        plan = self.task_vars[steps.RESTORE_FINISH.plan if subject == "restore" else "keelson_plan"]
        if subject == "drift":
            raise Failure("The cluster differs from the inventory, as listed above, and kube_fail_on_drift is set.")
        if subject == "obstacles":
            self._stop_at_obstacles(plan)
        elif "changes" in plan:
            return self._tell_changes(plan)
        elif subject == "run" and (failed := set(self.in_limit) - set(self.task_vars["ansible_play_hosts"])):
            self.say(f"Not finished on {listed(sorted(failed))}. Mend what the error names, and run again.")
        else:
            self.say(*(["Nothing was changed, as this was only a check."] if self.check else plan["summary"]))
        return {}

    def _stop_at_obstacles(self, plan: dict[str, Any]) -> None:
        problems = Problems()
        for host, result in self._results(plan, steps.REACH).items():
            for sentence in result.get("problems", ()):
                problems.refuse(sentence, host)
        problems.stop_if_any()

    def _tell_changes(self, plan: dict[str, Any]) -> Result:
        results = (each for step in steps.STEPS.values() if step.reports for each in self._results(plan, step).values())
        hosts, objects = plan["changes"], [sentence for result in results for sentence in result.get("changes", ())]
        # A new cluster has nothing that they could have taken away.
        is_brief = plan["is_first_run"] and not self.check and objects and not self._display.verbosity
        shown = [f"{len(objects)} changes, which -v lists"] if is_brief else objects
        # Told apart from the changes, as the controller's copy is no drift of the cluster.
        anew = " (a real run would write it)" if self.check else " (written by this run)"
        paths = [
            each["path"] + anew * (each["kubeconfig_is_new"] and not plan["is_first_run"])
            for each in self._results(plan, steps.VERIFY).values()
            if "path" in each
        ]
        addresses = [
            each for found in self._results(plan, steps.INGRESS).values() for each in found.get("addresses", ())
        ]
        places = [f"Ingress: {listed(addresses)}"] * bool(addresses) + [f"Kubeconfig: {path}" for path in paths]
        self.say(*report.lines(hosts, shown, self.check), *plan["summary"], *places)
        stats = {"check": self.check, "drift": bool(hosts or objects), "hosts": hosts, "objects": objects}
        return {
            "ansible_stats": {"data": {"keelson": stats}, "per_host": False, "aggregate": False},
            "fails_on_drift": bool(self.check and plan["fail_on_drift"] and stats["drift"]),
        }

    def _results(self, plan: dict[str, Any], step: steps.Step) -> dict[str, Result]:
        return {host: self.result_of(step, host) for host in plan["steps"].get(step.name, ())}
