"""Read a host, or evaluate and show what all have said. A wrong inventory does not stand in the way."""

from __future__ import annotations

import json
from dataclasses import replace
from typing import Any

from ..module_utils import files
from ..module_utils.errors import Failure
from ..module_utils.host.lock import Process
from ..module_utils.status import evaluation, formats
from ..module_utils.status.reading import Reading
from ..plugin_utils import catalogue, lock
from ..plugin_utils.actions import Action, Result
from ..plugin_utils.cluster import survey
from ..plugin_utils.problems import Problems
from ..plugin_utils.settings import kinds
from ..plugin_utils.variables import Variables

LONGEST_ERROR = 200


class ActionModule(Action):
    def act(self) -> Result:
        if not self._task.args.get("report"):
            return self.call("_status", {})
        task_vars = self.task_vars
        members, problems = survey.members(task_vars), Problems()
        variables = {name: Variables(self, name) for name in members}
        asked = [name for name in task_vars["ansible_play_hosts_all"] if name in members]
        if not asked:
            raise Failure("The inventory has no host in the cluster's groups. Name an inventory that has, with -i.")
        style = variables[asked[0]].given("status_format", kinds.choice("text", "json"), "text", problems)
        path = variables[asked[0]].given("status_file", kinds.local_path, "", problems)
        offsite = all(variables[name].given("etcd_backup_offsite", kinds.boolean, True, problems) for name in asked)
        problems.stop_if_any()
        readings = {name: _reading(variables[name].result("keelson_reading")) for name in asked}
        names = {
            n: each.given("kube_override_hostname", kinds.dns_name, n.lower(), problems)
            for n, each in variables.items()
        }
        report = evaluation.report(readings, names, offsite)
        report["newer"] = catalogue.newer_than(report["cluster"]["versions"] or {})
        self.say(*([json.dumps(report)] if style == "json" else formats.lines(report)))
        if path:
            files.write(path, json.dumps(report, indent=1).encode() + b"\n", 0o644)
        if report["attention"]:
            raise Failure("The cluster needs attention, as the report above says.")
        return {"report": report}


def _reading(result: dict[str, Any]) -> Reading | str:
    if "reading" in result:
        reading = Reading(**result["reading"])
        if reading.holder and lock.is_dead(Process(**reading.holder)):
            return replace(
                reading, held_by=f"{reading.held_by}. That run has ended, and holds up only other controllers."
            )
        return reading
    return " ".join(str(result.get("msg")).split())[-LONGEST_ERROR:]
