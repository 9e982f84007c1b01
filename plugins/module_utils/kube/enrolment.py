"""The steps that take nodes in and see that they work, each on one control-plane host."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import Any

from .. import sealing
from ..apply.objects import condition
from ..host.changes import Changes
from ..pki.people import hand_out
from ..waiting import NotYet, wait_for
from . import access, approval, kept_token, nodes, roster, traffic, users
from .api import Api, Object
from .nodes import NODES
from .pulls import Pulls


def register(order: dict[str, Any], changes: Changes) -> dict[str, Any]:
    if changes.check and not order["live"]:
        return {"changed": True, "changes": ["register the Nodes"]}
    api = Api(order["url"])
    access.grant(api, changes)
    cautions = nodes.register(api, [nodes.Node(**node) for node in order["nodes"]], order["blank"], changes)
    roster.update(api, order["roster"], changes)
    tokens = json.loads(sealing.received(order["tokens"]))
    kept_token.converge(api, tokens["kept"], order["server"], changes)
    access.revoke_leftovers(api, changes)
    for node, token in tokens["by_node"].items():
        if changes.make(f"issue a token for {node}"):
            access.issue_token(api, node, token)
    people = users.converge(api, order["users"], changes)
    cautions += people.cautions
    if order["joining"] and not changes.check:
        approval.admit_in_background(api, _applicants(order["joining"]))
    if "approve" in order:
        cautions += approve(order["approve"], changes)["cautions"]
    if order["addons_follow"]:
        return {"cautions": cautions, "lacking": people.lacking, "waiting": people.waiting}
    return {"cautions": [*cautions, *people.lacking]}


def approve(order: dict[str, Any], changes: Changes) -> dict[str, Any]:
    if changes.check and not order["live"]:
        return {"changed": True}
    if order.get("tokens") and not changes.check:
        for node, token in json.loads(sealing.received(order["tokens"])).items():
            access.issue_token(Api(order["url"]), node, token)
    return {
        "cautions": approval.approve(Api(order["url"]), _applicants(order["applicants"]), order["timeout"], changes)
    }


def _applicants(given: Mapping[str, dict[str, Any]]) -> dict[str, approval.Applicant]:
    return {name: approval.Applicant(**applicant) for name, applicant in given.items()}


def verify(order: dict[str, Any], changes: Changes) -> dict[str, Any]:
    """Nodes are Ready, pods on other nodes answer, and a name resolves through the DNS Service."""
    cautions = _grant_the_rest(order, changes) if order.get("lacking") else []
    if not changes.check:
        api, timeout = Api(order["url"]), order["timeout"]
        live = await_ready(api, order["nodes"], timeout)
        if order["dns"] and live and all(map(nodes.is_uninitialized, live)):
            cautions.append(
                "Every node waits for the cloud's controller manager. Until that runs, most pods do not, "
                "CoreDNS among them. Install it, for example with kube_extra_manifests."
            )
        elif order["dns"]:
            if order.get("traffic_from"):
                traffic.await_pods(api, order["traffic_from"], order["nodes"], order["dns"]["name"], timeout)
            traffic.await_dns(**order["dns"], timeout=timeout)
    return {"cautions": cautions, **(hand_out(order["kubeconfig"], changes) if "kubeconfig" in order else {})}


def _grant_the_rest(order: dict[str, Any], changes: Changes) -> list[str]:
    """The add-ons may have made the namespaces and roles that `register` did not find."""
    if not changes.check:
        return users.converge(Api(order["url"]), order["users"], changes).lacking
    if order["addons_change"]:
        for binding in order["waiting"]:
            changes.make(f"create {binding}, if the add-ons make its namespace")
    return list(order["lacking"])


def await_ready(api: Api, names: Sequence[str], timeout: float) -> list[Object]:
    """Returns all Nodes."""

    def probe() -> list[Object]:
        live = {node["metadata"]["name"]: node for node in api.items(NODES)}
        troubles = [f"{name}: {trouble}" for name in names if (trouble := _trouble(live.get(name)))]
        if troubles:
            raise NotYet("; ".join(troubles[:10]))
        return list(live.values())

    return wait_for("the nodes to be Ready", probe, timeout, 0.5, Pulls(api.items, list).idle)


def _trouble(node: Object | None) -> str | None:
    ready = condition(node, "Ready") if node else None
    if not ready:
        return "its kubelet has not reported"
    return None if ready["status"] == "True" else str(ready.get("message"))
