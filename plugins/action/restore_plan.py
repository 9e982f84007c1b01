"""Make the plan of `etcd_restore`, in three stages: blank hosts learn from the backup which cluster they are."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from ..module_utils.errors import Failure
from ..plugin_utils import outputs, survey
from ..plugin_utils.actions import Action, Result
from ..plugin_utils.addons import registry
from ..plugin_utils.deciding import restore_plan, restore_request, restore_source, restore_versions
from ..plugin_utils.variables import Variables


class ActionModule(Action):
    def act(self, task_vars: dict[str, Any]) -> Result:
        stage = self._task.args["stage"]
        if list(task_vars["ansible_run_tags"]) != ["all"] or task_vars["ansible_skip_tags"]:
            raise Failure("Nothing was changed, because a restore cannot be done in part. Leave out the tags.")
        # The later stages run in a play without the workers, and decide from the same observations.
        first = task_vars if stage == "look" else task_vars["keelson_restore_look"]
        hosts = {name: list(first[name]) for name in ("ansible_play_hosts", "ansible_play_hosts_all")}
        found = restore_versions.set_aside(survey.take(self, {**task_vars, **hosts}))
        request = restore_request.read(found, set(hosts["ansible_play_hosts_all"]))
        result: Result
        if stage == "look":
            outputs.check_artifacts(found.cluster.settings, task_vars, bool(self._task.check_mode), found.problems)
            restore_request.check(found, request)
            # An add-on that cannot be worked out would otherwise stop the run with the control plane down.
            registry.steps(found.cluster, found.variables.render)
            steps = {"look": restore_source.searches(found.cluster, request)}
            result = {**hosts, "steps": steps, "hosts": [host.name for host in restore_plan.taking_part(found.cluster)]}
        else:
            result = self._with_source(found, request, stage, first["steps"]["look"])
        # The run of cluster.yml that follows gets the versions as variables, which -e would beat.
        for setting, version in result.get("versions", {}).items():
            given = found.cluster.hosts[0].values.get(setting)
            if setting in self._task.get_variable_manager().extra_vars and given != version:
                found.problems.refuse(f"This restore has to run {version}. Leave out -e {setting}.", setting=setting)
        found.problems.stop_if_any()
        self.warn(found.problems.warnings)
        return result

    def _with_source(
        self, found: survey.Survey, request: restore_request.Request, stage: str, searched: Iterable[str]
    ) -> Result:
        cluster, check = found.cluster, bool(self._task.check_mode)
        if request.resumed:
            if stage == "open":
                self.say(f"{'Would finish' if check else 'Finishing'} the restore of {request.resumed.source}.")
                return {"seed": request.resumed.seed, "steps": {}, "changed": check}
            return restore_plan.resumed(found, request, request.resumed)
        seen = {name: Variables(self, name).value("keelson_restore_seen") for name in searched}
        if stage == "open":
            source = restore_source.choose(cluster, request, seen, found.problems)
            unproved = "Check mode does not open it, so a real run may still refuse it."
            self.say(f"Would restore {source.words}. {unproved}" if check else f"Restoring {source.words}.")
            steps = restore_source.opening(cluster, request, source)
            return {"seed": source.seed.name, "source": source.words, "steps": steps, "changed": check}
        server = next(host.name for host in cluster.hosts if host.is_server and host.in_reach)
        chosen = Variables(self, server).value("keelson_restore_open")
        opened = Variables(self, chosen["seed"]).value("keelson_restore_opened")
        return restore_plan.fresh(found, request, chosen["seed"], chosen["source"], opened, seen)
