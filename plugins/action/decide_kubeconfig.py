"""Choose whose kubeconfig to write, where to, and the host that issues it."""

from __future__ import annotations

import os
from typing import Any

from ..plugin_utils import survey
from ..plugin_utils.actions import Action, Result
from ..plugin_utils.deciding import api_steps
from ..plugin_utils.problems import listed
from ..plugin_utils.settings import access, kinds


class ActionModule(Action):
    def act(self, task_vars: dict[str, Any]) -> Result:
        found = survey.take(self, task_vars)
        cluster, problems, users = found.cluster, found.problems, found.cluster.settings.kube_users
        name = found.given("kubeconfig_user", access.user_name, access.ADMIN)
        merges = found.given("kubeconfig_merge", kinds.boolean, False)
        path = found.given("kubeconfig_path", kinds.local_path, os.path.expanduser("~/.kube/config") if merges else "")
        api = next(iter(cluster.serving), cluster.key_holder if name == access.ADMIN else None)
        if name not in (access.ADMIN, *users):
            problems.refuse(
                f"kubeconfig_user is {name}. Name one of {listed([access.ADMIN, *users])}, or add it to kube_users."
            )
        if not api:
            problems.refuse("No API server is ready. Run cluster.yml first.")
        problems.stop_if_any()
        assert api
        order = {
            **api_steps.kubeconfig(cluster, api, live=True),
            "path": path,
            "merge_as": merges and cluster.record.id,
        }
        if name in users:
            order["person"] = {
                "name": name,
                "namespace": users[name]["namespace"],
                "lifetime": users[name]["lifetime"],
                "key_type": cluster.settings.kube_key_type,
                "url": cluster.local_api_url,
            }
        return {"order": order, "api": api.name, "plays": {"kubeconfig": [task_vars["inventory_hostname"]]}}
