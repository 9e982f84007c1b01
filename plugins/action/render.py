"""Write what `cluster.yml` would put in place to a directory on the controller."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from ..plugin_utils import rendering, survey
from ..plugin_utils.actions import Action, Result
from ..plugin_utils.problems import listed


class ActionModule(Action):
    def act(self, task_vars: dict[str, Any]) -> Result:
        found = survey.take(self, task_vars)
        cluster, directory = found.cluster, Path(found.cluster.settings.render_dir)
        texts = rendering.texts(cluster, found.variables.render, found.problems)
        unread = [host.node_name for host in cluster.hosts if not host.observation]
        changes = rendering.store(directory, texts, unread, self._task.check_mode)
        self.warn(found.problems.warnings)
        self.say(f"{directory}: {len(changes)} files new, changed or removed.")
        if unread:
            self.say(f"Not read, so not rendered anew: {listed(unread)}.")
        return {"changed": bool(changes), "diff": changes if self._task.diff else []}
