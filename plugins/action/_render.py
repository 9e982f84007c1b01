"""Write what `cluster.yml` would put in place to a directory on the controller."""

from __future__ import annotations

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ..module_utils import sealing
from ..module_utils.errors import Failure
from ..plugin_utils.actions import Action, Result
from ..plugin_utils.addons import registry
from ..plugin_utils.bundle import delivery
from ..plugin_utils.cluster import survey
from ..plugin_utils.operations import render
from ..plugin_utils.problems import listed


class ActionModule(Action):
    def act(self) -> Result:
        found = survey.take(self)
        cluster, directory = found.cluster, Path(found.cluster.settings.render_dir)
        texts = render.of_hosts(cluster, found.problems)
        texts.update(render.of_manifests(self._manifests(found)))
        unread = [host.node_name for host in cluster.hosts if not host.observation]
        changes = render.store(directory, texts, unread, self.check)
        self.warn(found.problems.warnings)
        self.say(f"{directory}: {len(changes)} files new, changed or removed.")
        if unread:
            self.say(f"Not read, so not rendered anew: {listed(unread)}.")
        return {"changed": bool(changes), "diff": changes if self._task.diff else []}

    def _manifests(self, found: survey.Survey) -> Any:
        """From a host, which has the way to the mirror and runs the same kubectl and Helm as a real run."""
        cluster = found.cluster
        host = next(host for host in cluster.hosts if host.name == self._task.delegate_to)
        order = json.dumps(registry.order(cluster, found.variables.render, host)).encode()
        programs = ["kubectl", *(["helm"] if registry.needs_helm(cluster) else [])]
        downloads = {name: asdict(cluster.download(name, host)) for name in programs}
        key = self._ask()
        sealed = sealing.seal(order, key["receiver"])
        return json.loads(self._ask(ticket=key["ticket"], order=sealed, downloads=downloads)["manifests"])

    def _ask(self, **arguments: Any) -> Result:
        result = delivery.call(self, "_render", arguments)
        if result.get("failed"):
            raise Failure(result["msg"])
        return result
