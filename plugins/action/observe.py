"""Read one host, and name those outside the limit that have to be read too."""

from __future__ import annotations

import time
from typing import Any

from ..plugin_utils import survey
from ..plugin_utils.actions import Action, Result
from ..plugin_utils.deciding.hosts import WORKERS
from ..plugin_utils.problems import Problems
from ..plugin_utils.settings import reading
from ..plugin_utils.settings.core import EtcdSettings
from ..plugin_utils.settings.declaration import declarations, filled
from ..plugin_utils.variables import Variables

# They are read one after another, so of a large cluster's only some are.
MOST_WORKERS_OUTSIDE = 20


class ActionModule(Action):
    _requires_connection = True

    def act(self, task_vars: dict[str, Any]) -> Result:
        name = self._task.args.get("host") or task_vars["inventory_hostname"]
        if name == "localhost" and name not in survey.members(task_vars):
            return {"outside": []}
        # The decision reports a bad value.
        declared, ignored = {"etcd_data_dir": declarations(EtcdSettings)["etcd_data_dir"]}, Problems()
        values = reading.read(declared, {name: Variables(self, name).settings(declared, ignored)}, ignored)[name]
        arguments = {"etcd_data_dir": filled(EtcdSettings, values).etcd_data_dir}
        result: Result = self._execute_module("keelson.k8s.observe", arguments, task_vars=task_vars)
        if "observation" in result:
            result["observation"]["clock_offset"] -= time.time()
        if "host" not in self._task.args:
            result["outside"] = _outside(task_vars)
        return result


def _outside(task_vars: dict[str, Any]) -> list[str]:
    groups, inside = task_vars["groups"], set(task_vars["ansible_play_hosts_all"])
    servers = {*groups.get("kube_control_plane", ()), *groups.get("etcd", ())} - inside
    if task_vars.get("keelson_servers_only"):
        return sorted(servers)
    workers = set(groups.get(WORKERS, ())) - inside - servers
    return sorted(servers) + sorted(workers)[:MOST_WORKERS_OUTSIDE]
