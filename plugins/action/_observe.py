"""Lock and read one host, and name those outside the limit that have to be read too."""

from __future__ import annotations

import time
from dataclasses import asdict, replace
from typing import Any

from ..module_utils import sealing
from ..module_utils.decoder import decode
from ..module_utils.host.lock import REFUSED, Answer
from ..plugin_utils import delegates, lock
from ..plugin_utils.actions import Action, Result
from ..plugin_utils.adoption import secret_files
from ..plugin_utils.cluster import survey
from ..plugin_utils.cluster.hosts import CONTROL_PLANE, ETCD, WORKERS
from ..plugin_utils.problems import Problems
from ..plugin_utils.settings import host_files, parser
from ..plugin_utils.settings.backup import BackupSettings
from ..plugin_utils.settings.core import EtcdSettings, Settings
from ..plugin_utils.settings.declaration import declarations, filled
from ..plugin_utils.settings.operations import LockSettings
from ..plugin_utils.variables import Variables

# A run that adds one host to a large cluster is not to contact them all.
MOST_WORKERS_OUTSIDE = 20


class ActionModule(Action):
    def act(self) -> Result:
        if name := self._task.args.get("host"):
            results = delegates.side_by_side(self, name, lambda: self._observe(name))
            return {"hosts": {name: self._told(name, result) for name, result in results.items()}}
        if self.host == "localhost" and self.host not in survey.members(self.task_vars):
            return {"outside": []}
        return {**self._told(self.host, self._observe(self.host)), "outside": outside(self.task_vars)}

    def _told(self, name: str, result: Result) -> Result:
        self.warn([f"{name}: {caution}" for caution in result.pop("cautions", ())])
        return result

    def _observe(self, name: str) -> Result:
        task_vars = self.task_vars
        # The decision reports a bad value.
        known = declarations(Settings)
        needed = ("etcd_data_dir", "etcd_backup_directory", *declarations(LockSettings), *host_files.SETTINGS)
        declared = {name: known[name] for name in needed}
        ignored = Problems()
        values = parser.read(declared, {name: Variables(self, name).settings(declared, ignored)}, ignored)[name]
        paths = list(host_files.named(values))
        arguments = {"etcd_data_dir": filled(EtcdSettings, values).etcd_data_dir, "paths": paths}
        if any(name in task_vars["groups"].get(group, ()) for group in (ETCD, CONTROL_PLANE)):
            if task_vars.get("keelson_seeks_backups"):
                arguments["backup_directory"] = filled(BackupSettings, values).etcd_backup_directory
            result = self._lock_and_read(name, arguments, filled(LockSettings, values))
        else:
            result = self.call("_observe", arguments)
        if "observation" in result:
            result["observation"]["clock_offset"] -= time.time()
            if "keelson_adopting" in task_vars:
                result |= self._inspect(result["observation"])
        return result

    def _inspect(self, seen: dict[str, Any]) -> Result:
        """Only the survey, which runs as a check, needs the files that may hold secrets."""
        key = sealing.new_key() if self.check else None
        order = {"receiver": sealing.public(key) if key else "", "is_ours": bool(seen["record"])}
        result = self.call("_inspect", {"function": "inspect", "order": order})
        if key:
            secret_files.receive(result.get("sealed", {}), key)
        return {name: result[name] for name in ("findings", "failed", "msg") if name in result}

    def _lock_and_read(self, name: str, arguments: dict[str, Any], settings: LockSettings) -> Result:
        claim = lock.claim(self.task_vars, settings.kube_hold_timeout)

        def ask(overridden: list[str]) -> tuple[Result, Answer | None]:
            asked = {**arguments, "claim": asdict(claim), "overridden": overridden}
            result = self.call("_observe", asked)
            return result, decode(Answer, result.pop("lock")) if "lock" in result else None

        result, answer = ask(settings.kube_hold_take_over)
        if answer and answer.other and lock.is_dead(answer.other.process):
            if answer.state == REFUSED:
                result, answer = ask([answer.other.run.id])
            else:
                answer = replace(answer, other=None)
        if answer:
            lock.remember(name, answer, claim.seconds)
            result["cautions"] = answer.cautions
        return result


def outside(task_vars: dict[str, Any]) -> list[str]:
    groups, inside = task_vars["groups"], set(task_vars["ansible_play_hosts_all"])
    servers = {*groups.get("kube_control_plane", ()), *groups.get("etcd", ())} - inside
    if task_vars.get("keelson_servers_only"):
        return sorted(servers)
    workers = set(groups.get(WORKERS, ())) - inside - servers
    # A first run has all servers inside the limit, and then a worker may be the last to know of an earlier cluster.
    needless = servers and len(workers) > MOST_WORKERS_OUTSIDE
    return sorted(servers) + ([] if needless else sorted(workers)[:MOST_WORKERS_OUTSIDE])
