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
    """Whose they are, where they go, and the host that issues them."""
    found = survey.take(action)
    cluster, problems, users = found.cluster, found.problems, found.cluster.settings.kube_users
    name = found.given("kubeconfig_user", access.user_name, "")
    everyone = found.given("kubeconfig_everyone", kinds.boolean, False)
    merges = found.given("kubeconfig_merge", kinds.boolean, False)
    path = found.given("kubeconfig_path", kinds.local_path, os.path.expanduser("~/.kube/config") if merges else "")
    names = list(users) if everyone else [name] if name in users else []
    api = next(iter(cluster.serving), None if names else cluster.key_holder)
    if name not in ("", access.ADMIN, *users):
        problems.refuse(
            f"kubeconfig_user is {name}. Name one of {listed([access.ADMIN, *users])}, or add it to kube_users. "
            "For all of kube_users, pass kubeconfig_everyone=true."
        )
    if everyone and name:
        problems.refuse(f"kubeconfig_everyone is set, and kubeconfig_user is {name}. Leave one of them out.")
    if everyone and not users:
        problems.refuse("kubeconfig_everyone is set, but kube_users lists nobody. For the admin's, leave it out.")
    if everyone and not merges and os.path.isfile(path):
        problems.refuse(f"kubeconfig_path is the file {path}. With kubeconfig_everyone, name a directory.")
    if not api:
        problems.refuse("No API server is ready. Run cluster.yml first.")
    problems.stop_if_any()
    assert api
    common = {"key_type": cluster.settings.kube_key_type, "url": cluster.local_api_url}
    people = [
        {"name": each, "namespace": users[each]["namespace"], "lifetime": users[each]["lifetime"], **common}
        for each in names
    ]
    order: dict[str, Any] = {"people": people, "merge_as": merges and cluster.record.id, "announces": True}
    if path:
        order.update({"directory" if everyone and not merges else "path": path, "is_chosen": True})
    plan = Plan(problems, complete=True, api=api.name)
    plan[steps.USER_KUBECONFIG][action.host] = {**api_host.kubeconfig(cluster, api, live=True), **order}
    return plan


def write(action: Action, order: dict[str, Any], call: Call) -> Result:
    """They come sealed for a key that never leaves this process. If one file is refused, none is written."""
    people = order.get("people", [])
    directory = outputs.artifacts(order["directory"], action.task_vars["ansible_inventory_sources"])
    owners = people or [None]
    paths = [Path(order.get("path") or directory / f"{each['name'] if each else 'admin'}.conf") for each in owners]
    if action.check and not order["live"]:
        return {"changed": True, "path": str(paths[0])}
    key = sealing.new_key()
    result = call({"receiver": sealing.public(key), "people": people})
    if result.get("failed"):
        return result
    before = {path: path.read_bytes() if path.exists() else b"" for path in paths}
    after, lines = dict(before), []
    for person, path, sealed in zip(owners, paths, result["sealed"], strict=True):
        issued = kubeconfig.parse(sealing.unseal(sealed, key))
        assert issued
        whose = (person["name"], person["namespace"]) if person else ()
        ours = kubeconfig_files.build(issued, order["servers"], *whose)
        after[path] = _content(ours, after[path], str(path), order)
        lines.append(f"Kubeconfig: {path}, context {ours['current-context']}")
    for path, content in after.items():
        if content != before[path] and not action.check:
            files.make_secret_directory(path.parent)
            files.write(path.resolve(), content, 0o600)
    return {"changed": after != before, "path": str(paths[0]), "lines": lines if order.get("announces") else []}


def write_if_verified(action: Action, order: dict[str, Any], call: Call) -> Result:
    """The admin's comes with the answer of the last check."""
    if "kubeconfig" not in order:
        return call(order)
    verified: Result = {}

    def verify(asked: dict[str, Any]) -> Result:
        verified.update(call({**order, "kubeconfig": asked}))
        return verified

    written = write(action, order["kubeconfig"], verify)
    verified.pop("sealed", None)
    is_new = bool(written.get("changed"))
    return {**verified, **written, "changed": is_new or bool(verified.get("changed")), "kubeconfig_is_new": is_new}


def _content(ours: kubeconfig_files.Config, before: bytes, path: str, order: dict[str, Any]) -> bytes:
    is_personal = bool(order.get("people"))
    held = kubeconfig_files.loads(before, path) if is_personal or order.get("path") else {}
    if is_personal:
        kubeconfig_files.keep_fresh_credentials(ours, held)
    if cluster_id := order.get("merge_as"):
        whole = kubeconfig_files.merged(held, ours, cluster_id, path)
        return before if whole == held else yaml.safe_dump(whole, allow_unicode=True, sort_keys=False).encode()
    kubeconfig_files.refuse_to_lose(held if order.get("is_chosen") else {}, ours, path)
    return kubeconfig_files.dumps(ours)
