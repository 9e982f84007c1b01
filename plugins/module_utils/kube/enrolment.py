"""The steps that take nodes in, each on one control-plane host."""

from __future__ import annotations

import json
from typing import Any

from .. import sealing
from ..host.changes import Changes
from . import access, approval, kept_token, nodes, roster, users, verifying
from .api import Api


def carry_out(step: str, order: dict[str, Any], check: bool) -> dict[str, Any]:
    api, changes, refusals = Api(order["url"]), Changes(check), []
    if check and not order["live"]:
        return {"changed": step != "verify", "changes": ["register the Nodes"] if step == "register" else []}
    if step == "register":
        access.grant(api, changes)
        nodes.register(api, [nodes.Node(**node) for node in order["nodes"]], order["blank"], changes)
        roster.update(api, order["roster"], changes)
        refusals = users.converge(api, order["users"], changes)
        tokens = json.loads(sealing.received(order["tokens"]))
        kept_token.converge(api, tokens["kept"], order["server"], changes)
        for node, token in tokens["by_node"].items():
            if changes.make(f"issue a token for {node}"):
                access.issue_token(api, node, token)
    elif step == "approve":
        applicants = {name: approval.Applicant(**applicant) for name, applicant in order["applicants"].items()}
        refusals = approval.approve(api, applicants, order["timeout"], changes)
    elif not check:
        verifying.await_ready(api, order["nodes"], order["timeout"])
        if order["dns"]:
            verifying.await_dns(**order["dns"], timeout=order["timeout"])
    return {**changes.result(), "cautions": refusals}
