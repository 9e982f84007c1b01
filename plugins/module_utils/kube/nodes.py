"""Node objects: made before their kubelets start, with the inventory's labels, annotations and taints."""

from __future__ import annotations

import json
import re
import time
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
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
# A cloud's controller takes up only a Node that has this taint, and then removes it.
UNINITIALIZED = "node.cloudprovider.kubernetes.io/uninitialized"
# Says that a cloud names the Node's addresses. No kubelet can set a label with this prefix.
CLOUD = "node-restriction.kubernetes.io/keelson-cloud"


@dataclass(frozen=True)
class Node:
    name: str
    labels: dict[str, str]
    annotations: dict[str, str]
    taints: list[dict[str, str]]
    # Empty to let the controller manager choose.
    pod_ranges: list[str]
    # Set only at its birth, as by a kubelet: others remove them when the node is fit.
    first_taints: list[dict[str, str]] = field(default_factory=list)
    provider_id: str = ""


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


def register(api: Api, wanted: list[Node], blank: Collection[str], changes: Changes) -> list[str]:
    """`blank` names those whose hosts have no kubelet. Returns what it is too late for."""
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
    return [caution for node in wanted if node.name in live for caution in _too_late(live[node.name], node)]


def is_uninitialized(live: Object) -> bool:
    return any(taint["key"] == UNINITIALIZED for taint in live["spec"].get("taints", ()))


def _too_late(live: Object, wanted: Node) -> Iterator[str]:
    known = live["spec"].get("providerID")
    if known and wanted.provider_id not in ("", known):
        yield (
            f"The Node {wanted.name} keeps the provider ID {known}, which cannot change. "
            f"To give it {wanted.provider_id}, use remove_node and then cluster.yml."
        )
    is_new_to_the_cloud = CLOUD in wanted.labels and CLOUD not in live["metadata"].get("labels", {})
    if is_new_to_the_cloud and not known and not is_uninitialized(live):
        yield (
            f"The Node {wanted.name} is older than its cloud provider, whose controller will pass it over. Once that "
            f"runs: kubectl taint node {wanted.name} {UNINITIALIZED}=true:NoSchedule"
        )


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
    for kind, values in (("labels", wanted.labels), ("annotations", annotations)):
        target = {**dict.fromkeys(ours.get(kind, ())), **values}
        edits[kind] = {key: value for key, value in target.items() if metadata.get(kind, {}).get(key) != value}
    taints = live.get("spec", {}).get("taints", [])
    theirs = [taint for taint in taints if _name(taint) not in (*ours.get("taints", ()), *taint_names)]
    same_taints = sorted(map(_whole, taints)) == sorted(map(_whole, theirs + wanted.taints))
    spec: Object = {} if same_taints else {"taints": theirs + wanted.taints}
    if not live and (first := [taint for taint in wanted.first_taints if _name(taint) not in taint_names]):
        spec["taints"] = wanted.taints + first
    if wanted.provider_id and not live.get("spec", {}).get("providerID"):
        spec["providerID"] = wanted.provider_id
    return {"metadata": edits, "spec": spec} if spec or any(edits.values()) else None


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
        "providerID": "providerID" in edits,
    }
    return ", ".join(name for name, holds in differs.items() if holds) or MANAGED


def _name(taint: dict[str, str]) -> str:
    return f"{taint['key']}:{taint['effect']}"


def _whole(taint: dict[str, str]) -> str:
    return f"{_name(taint)}={taint.get('value', '')}"
