"""Make the plan of `cluster.yml`, or of a role that is included alone."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ..plugin_utils import outputs, survey, this_run
from ..plugin_utils.actions import Action, Result
from ..plugin_utils.deciding import checks, hold, joining, plan, summary, turns
from ..plugin_utils.problems import listed
from ..plugin_utils.settings import kinds

ROLLING = ("fence", "upgrade_backup", "containerd_roll", "etcd_in_turn", "control_plane_roll", "node_roll", "turn")


class ActionModule(Action):
    def act(self, task_vars: dict[str, Any]) -> Result:
        alone = self._task.args.get("role")
        roles = [alone] if alone else _tagged(task_vars, self._task.tags)
        found = survey.take(self, task_vars, needs_cluster=not plan.MACHINE_ROLES.issuperset(roles))
        operation = checks.AFTER_RESTORE if task_vars.get("keelson_restoring") else checks.CLUSTER
        confirm = found.given("confirm", kinds.text, "").strip().lower() if "confirm" in found.variables.typed else ""
        if "addons" in roles:
            outputs.check_artifacts(found.cluster.settings, task_vars, bool(self._task.check_mode), found.problems)
        planner = plan.Planner(found.cluster, roles, found.problems, operation, confirm)
        steps = planner.plan(found.variables.render)
        for step in ROLLING if alone else ():
            if step in steps:
                found.problems.refuse(
                    f"The role {alone} would have to change what runs, one host at a time, which a role cannot. "
                    "Run the playbook keelson.k8s.cluster.",
                    *steps[step],
                )
        found.problems.stop_if_any()
        self.warn(found.problems.warnings)
        self.say(*hold.in_words(this_run.answers()), *summary.of_plan(found.cluster, steps, found.exists))
        plays = {**summary.plays(steps), "conclude": list(steps.get("api", [task_vars["inventory_hostname"]]))}
        plays.update(turns.plays(found.cluster, steps))
        notes = planner.notes
        if silent := sorted(set(task_vars["ansible_play_hosts_all"]) - set(task_vars["ansible_play_hosts"])):
            notes.append(f"Did not answer, so this run ends as failed: {listed(silent)}. Mend it, or use remove_node.")
        return {
            "steps": joining.joined(steps),
            "plays": plays,
            "summary": summary.of_run(found.cluster, steps, notes),
            "preview": planner.preview,
            "fail_on_drift": found.cluster.settings.kube_fail_on_drift,
        }


def _tagged(task_vars: Mapping[str, Any], inherited: Sequence[str]) -> list[str]:
    """A tag of the operator's own, put on the import, runs every role."""
    asked = task_vars["ansible_run_tags"]
    roles = [role for role in plan.ROLES if role in asked]
    everything = {"all", "tagged", *inherited}.difference(("always", "preflight")).intersection(asked)
    return [role for role in (plan.ROLES if everything else roles) if role not in task_vars["ansible_skip_tags"]]
