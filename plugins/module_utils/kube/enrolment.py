"""The steps that take nodes in and see that they work, each on one control-plane host."""

from __future__ import annotations

import json
import secrets
import socket
from collections.abc import Sequence
from typing import Any

from .. import sealing
from ..apply.objects import condition
from ..host.changes import Changes
from ..waiting import NotYet, wait_for
from . import access, approval, kept_token, nodes, roster, users
from .api import Api, Object
from .nodes import NODES
from .pulls import Pulls


def register(order: dict[str, Any], changes: Changes) -> dict[str, Any]:
    if changes.check and not order["live"]:
        return {"changed": True, "changes": ["register the Nodes"]}
    api = Api(order["url"])
    access.grant(api, changes)
    nodes.register(api, [nodes.Node(**node) for node in order["nodes"]], order["blank"], changes)
    roster.update(api, order["roster"], changes)
    tokens = json.loads(sealing.received(order["tokens"]))
    kept_token.converge(api, tokens["kept"], order["server"], changes)
    for node, token in tokens["by_node"].items():
        if changes.make(f"issue a token for {node}"):
            access.issue_token(api, node, token)
    people = users.converge(api, order["users"], changes)
    if order["addons_follow"]:
        return {"cautions": people.cautions, "lacking": people.lacking, "waiting": people.waiting}
    return {"cautions": [*people.cautions, *people.lacking]}


def approve(order: dict[str, Any], changes: Changes) -> dict[str, Any]:
    if changes.check and not order["live"]:
        return {"changed": True}
    if order.get("tokens") and not changes.check:
        for node, token in json.loads(sealing.received(order["tokens"])).items():
            access.issue_token(Api(order["url"]), node, token)
    applicants = {name: approval.Applicant(**applicant) for name, applicant in order["applicants"].items()}
    return {"cautions": approval.approve(Api(order["url"]), applicants, order["timeout"], changes)}


def verify(order: dict[str, Any], changes: Changes) -> dict[str, Any]:
    """Nodes are Ready, and a name resolves through the DNS Service."""
    cautions = _grant_the_rest(order, changes) if order.get("lacking") else []
    if not changes.check:
        await_ready(Api(order["url"]), order["nodes"], order["timeout"])
        if order["dns"]:
            await_dns(**order["dns"], timeout=order["timeout"])
    return {"cautions": cautions}


def _grant_the_rest(order: dict[str, Any], changes: Changes) -> list[str]:
    """The add-ons may have made the namespaces and roles that `register` did not find."""
    if not changes.check:
        return users.converge(Api(order["url"]), order["users"], changes).lacking
    if order["addons_change"]:
        for binding in order["waiting"]:
            changes.make(f"create {binding}, if the add-ons make its namespace")
    return list(order["lacking"])


def await_ready(api: Api, names: Sequence[str], timeout: float) -> None:
    def probe() -> None:
        live = {node["metadata"]["name"]: node for node in api.items(NODES)}
        troubles = [f"{name}: {trouble}" for name in names if (trouble := _trouble(live.get(name)))]
        if troubles:
            raise NotYet("; ".join(troubles[:10]))

    wait_for("the nodes to be Ready", probe, timeout, 0.5, Pulls(api.items, list).idle)


def await_dns(server: str, name: str, address: str, timeout: float) -> None:
    def probe() -> None:
        labels = b"".join(bytes([len(label)]) + label for label in name.encode().split(b"."))
        # One question, recursion desired: an A record of class IN.
        query = secrets.token_bytes(2) + b"\1\0\0\1\0\0\0\0\0\0" + labels + b"\0\0\1\0\1"
        with socket.socket(type=socket.SOCK_DGRAM) as connection:
            connection.settimeout(0.5)
            try:
                connection.connect((server, 53))
                connection.send(query)
                answer = connection.recv(4096)
            except OSError as error:
                raise NotYet(f"{error}. Check the pod network and kube-proxy.") from None
        if socket.inet_aton(address) not in answer[len(query) :]:
            raise NotYet(f"an answer without {address}")

    wait_for(f"the DNS Service at {server} to resolve {name}", probe, timeout)


def _trouble(node: Object | None) -> str | None:
    ready = condition(node, "Ready") if node else None
    if not ready:
        return "its kubelet has not reported"
    return None if ready["status"] == "True" else str(ready.get("message"))
