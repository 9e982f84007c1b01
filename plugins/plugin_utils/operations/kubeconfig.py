"""kubeconfig.yml, and the controller's half of every step that writes a kubeconfig."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

import yaml

from ...module_utils import files, sealing
from ...module_utils.pki import kubeconfig
from .. import outputs
from ..actions import Action, Call, Result
from ..cluster import survey
from ..phases import api_host, steps
from ..phases.plan import Plan
from ..problems import listed
from ..settings import access, kinds
from . import kubeconfig_files


def decide(action: Action) -> Plan:
    """Whose it is, where it goes, and the host that issues it."""
    found = survey.take(action)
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
    order: dict[str, Any] = {"path": path, "merge_as": merges and cluster.record.id, "announces": True}
    if name in users:
        order["person"] = {
            "name": name,
            "namespace": users[name]["namespace"],
            "lifetime": users[name]["lifetime"],
            "key_type": cluster.settings.kube_key_type,
            "url": cluster.local_api_url,
        }
    plan = Plan(problems, complete=True, api=api.name)
    plan[steps.USER_KUBECONFIG][action.host] = {**api_host.kubeconfig(cluster, api, live=True), **order}
    return plan


def write(action: Action, order: dict[str, Any], call: Call) -> Result:
    """It comes sealed for a key that never leaves this process."""
    person, merges = order.get("person"), order.get("merge_as")
    directory = outputs.artifacts(order["directory"], action.task_vars["ansible_inventory_sources"])
    path = Path(order.get("path") or directory / f"{person['name'] if person else 'admin'}.conf")
    if action.check and not order["live"]:
        return {"changed": True, "path": str(path)}
    key = sealing.new_key()
    result = call({"receiver": sealing.public(key), "person": person})
    if result.get("failed"):
        return result
    issued = kubeconfig.parse(sealing.unseal(result["sealed"], key))
    assert issued
    ours = kubeconfig_files.build(issued, order["servers"], *((person["name"], person["namespace"]) if person else ()))
    before = path.read_bytes() if path.exists() else b""
    held = kubeconfig_files.loads(before, str(path)) if person or order.get("path") else {}
    if person:
        kubeconfig_files.keep_fresh_credentials(ours, held)
    if merges:
        whole = kubeconfig_files.merged(held, ours, merges, str(path))
        content = before if whole == held else yaml.safe_dump(whole, allow_unicode=True, sort_keys=False).encode()
    else:
        kubeconfig_files.refuse_to_lose(held if order.get("path") else {}, ours, str(path))
        content = kubeconfig_files.dumps(ours)
    if content != before and not action.check:
        files.make_secret_directory(path.parent)
        files.write(path.resolve(), content, 0o600)
    lines = [f"Kubeconfig: {path}, context {ours['current-context']}"] if order.get("announces") else []
    return {"changed": content != before, "path": str(path), "lines": lines}
