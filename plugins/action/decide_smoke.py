"""Choose the host that runs the smoke test, and what it checks."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any

from ..module_utils import layout
from ..module_utils.smoke.order import Order
from ..plugin_utils import survey
from ..plugin_utils.actions import Action, Result
from ..plugin_utils.addons import registry


class ActionModule(Action):
    def act(self, task_vars: dict[str, Any]) -> Result:
        found = survey.take(self, task_vars)
        cluster, problems = found.cluster, found.problems
        ready = [host for host in cluster.control_plane if cluster.is_current(host) and host.seen.nodes is not None]
        nodes = [host.node_name for host in cluster.nodes if host.name in task_vars["ansible_play_hosts_all"]]
        if not ready:
            problems.refuse("No API server is ready. Run cluster.yml first.")
        if not nodes:
            problems.refuse("The limit holds no node. Name one, or give no --limit.")
        problems.stop_if_any()
        self.warn(problems.warnings)
        api, settings = ready[0], cluster.settings
        # The inventory may ask for a version that the host has yet to get.
        kubectl = f"{layout.COMMANDS}/kubectl"
        order = Order(
            url=cluster.local_api_url,
            kubectl=kubectl,
            timeout=settings.kube_wait_timeout,
            image=settings.smoke_image,
            domain=settings.dns_domain,
            nodes=nodes,
            extras=registry.smoke_checks(cluster),
        )
        return {"order": asdict(order), "api": api.name, "plays": {"smoke": [task_vars["inventory_hostname"]]}}
