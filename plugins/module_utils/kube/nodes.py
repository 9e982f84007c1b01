"""Node objects: made before their kubelets start, with the inventory's labels, annotations and taints."""

from __future__ import annotations

import json
import re
import time
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from ..apply.objects import condition, holds
from ..host.changes import Changes
from ..waiting import wait_for
from .api import Api, Object
from .drains import cordon_of

NODES = "/api/v1/nodes"
CONTROL_PLANE = "node-role.kubernetes.io/control-plane"
# Lists what we have set, so that we take away only that.
MANAGED = "keelson.k8s/managed"


@dataclass(frozen=True)
class Node:
    name: str
    labels: dict[str, str]
    annotations: dict[str, str]
    taints: list[dict[str, str]]
    # Empty to let the controller manager choose.
    pod_ranges: list[str]


def ranges(api: Api) -> dict[str, dict[str, str]]:
    return {
        node["metadata"]["name"]: {
            "pod_range": node["spec"].get("podCIDR", ""),
            "ready": condition(node, "Ready").get("status", ""),
            "role": "control-plane" if CONTROL_PLANE in node["metadata"].get("labels", {}) else "worker",
            "cordon": cordon_of(node),
            "version": "".join(re.findall(r"^v(\d+\.\d+\.\d+)", node["status"]["nodeInfo"]["kubeletVersion"])),
            "address": _address(node, "."),
            "address6": _address(node, ":"),
        }
        for node in api.items(NODES)
    }


def _address(node: Object, sign: str) -> str:
    internal = (each["address"] for each in node["status"].get("addresses", ()) if each["type"] == "InternalIP")
    return next((address for address in internal if sign in address), "")


def register(api: Api, wanted: list[Node], blank: Collection[str], changes: Changes) -> None:
    """`blank` names those whose hosts have no kubelet."""
    live = {node["metadata"]["name"]: node for node in api.insist("GET", NODES)["items"]}
    for node in wanted:
        found = live.get(node.name)
        edit = patch(found or {}, node)
        if edit and changes.make(
            f"update Node {node.name}: {_settings(edit)}" if found else f"register Node {node.name}"
        ):
            _store(api, node)
        is_stale = found and node.name in blank and _is_stale(found)
        if is_stale and changes.make(f"note that no kubelet runs for Node {node.name}"):
            _clear_status(api, node.name)


def _is_stale(live: Object) -> bool:
    return holds(live, "Ready") or bool(live["status"].get("addresses"))


def _clear_status(api: Api, name: str) -> None:
    """What the former kubelet reported misleads a new one.

    It would ask for a certificate for the old addresses, and wait a quarter of an hour for that. And if it finds its
    Node Ready, it reports it not Ready and corrects that only after 10 s.
    """

    def attempt() -> None:
        if live := api.get(f"{NODES}/{name}"):
            now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
            live["status"]["addresses"] = []
            condition(live, "Ready").update(
                status="False", reason="KubeletMissing", message="its kubelet has not started", lastTransitionTime=now
            )
            api.call("PUT", f"{NODES}/{name}/status", live)

    wait_for(f"the API server to store the status of Node {name}", attempt, 60)


def patch(live: Object, wanted: Node) -> Object | None:
    """A merge patch that leaves alone what others have set; None if there is nothing to do."""
    metadata = live.get("metadata", {})
    ours = json.loads(metadata.get("annotations", {}).get(MANAGED, "{}"))
    taint_names = [_name(taint) for taint in wanted.taints]
    managed = {"labels": sorted(wanted.labels), "annotations": sorted(wanted.annotations), "taints": taint_names}
    annotations = {**wanted.annotations, MANAGED: json.dumps(managed)}
    edits: dict[str, Any] = {}
    for field, values in (("labels", wanted.labels), ("annotations", annotations)):
        target = {**dict.fromkeys(ours.get(field, ())), **values}
        edits[field] = {key: value for key, value in target.items() if metadata.get(field, {}).get(key) != value}
    taints = live.get("spec", {}).get("taints", [])
    theirs = [taint for taint in taints if _name(taint) not in (*ours.get("taints", ()), *taint_names)]
    same_taints = sorted(map(_whole, taints)) == sorted(map(_whole, theirs + wanted.taints))
    if same_taints and not any(edits.values()):
        return None
    return {"metadata": edits, "spec": {} if same_taints else {"taints": theirs + wanted.taints}}


def _store(api: Api, node: Node) -> None:
    def attempt() -> None:
        live = api.get(f"{NODES}/{node.name}")
        if not (edit := patch(live, node)):
            return
        if live:
            # Taints are replaced as one list, so a change that came between must fail this one.
            edit["metadata"]["resourceVersion"] = live["metadata"]["resourceVersion"]
            api.call("PATCH", f"{NODES}/{node.name}", edit)
        else:
            edit["metadata"]["name"] = node.name
            edit["spec"].update({"podCIDR": node.pod_ranges[0], "podCIDRs": node.pod_ranges} if node.pod_ranges else {})
            api.call("POST", NODES, edit)

    wait_for(f"the API server to store Node {node.name}", attempt, 60)


def _settings(edit: Object) -> str:
    edits = {**edit["metadata"], **edit["spec"]}
    differs = {
        "node_labels": edits["labels"],
        "node_annotations": edits["annotations"].keys() - {MANAGED},
        "node_taints": "taints" in edits,
    }
    return ", ".join(name for name, holds in differs.items() if holds) or MANAGED


def _name(taint: dict[str, str]) -> str:
    return f"{taint['key']}:{taint['effect']}"


def _whole(taint: dict[str, str]) -> str:
    return f"{_name(taint)}={taint.get('value', '')}"
