"""The operator's lasting join token, and `cluster-info`, by which its holders find the cluster."""

from __future__ import annotations

import base64
import json
from pathlib import Path

from .. import layout
from ..host.changes import Changes
from . import access
from .api import Api, Object
from .users import RBAC

LABEL = "keelson.k8s/kept-token"
NAME = "keelson:cluster-info"
PUBLIC_MAPS = "/api/v1/namespaces/kube-public/configmaps"
ROLES, BINDINGS = (f"{RBAC}/namespaces/kube-public/{kind}" for kind in ("roles", "rolebindings"))
CLUSTER_INFO = f"{PUBLIC_MAPS}/cluster-info"


def token_ids(api: Api) -> list[str]:
    return [base64.b64decode(secret["data"]["token-id"]).decode() for secret in _secrets(api)]


def converge(api: Api, token: str, server: str, changes: Changes) -> None:
    held = {secret["metadata"]["name"] for secret in _secrets(api)}
    wanted = _objects(token, server) if token else {}
    # The Secret last, as it is the sign that the others are ours.
    others = [f"{BINDINGS}/{NAME}", f"{ROLES}/{NAME}", CLUSTER_INFO] if held else []
    for path in (*others, *(f"{access.SECRETS}/{name}" for name in sorted(held))):
        if path not in wanted and changes.make(f"delete {path}"):
            api.insist("DELETE", path)
    for path, body in wanted.items():
        live = api.insist("GET", path)
        is_right = live and body.get("data", {}).items() <= live.get("data", {}).items()
        if not is_right and changes.make(f"store {path}"):
            api.store(path, body)


def _secrets(api: Api) -> list[Object]:
    return list(api.insist("GET", f"{access.SECRETS}?labelSelector={LABEL}")["items"])


def _objects(token: str, server: str) -> dict[str, Object]:
    name, secret = access.token_secret(token, {"usage-bootstrap-signing": "true"})
    cluster = {"server": server, "certificate-authority-data": base64.b64encode(Path(layout.CA).read_bytes()).decode()}
    kubeconfig = {"apiVersion": "v1", "kind": "Config", "clusters": [{"name": "", "cluster": cluster}]}
    rule = {"apiGroups": [""], "resources": ["configmaps"], "resourceNames": ["cluster-info"], "verbs": ["get"]}
    return {
        f"{access.SECRETS}/{name}": {"metadata": {"labels": {LABEL: "true"}}, **secret},
        CLUSTER_INFO: {"data": {"kubeconfig": json.dumps(kubeconfig)}},
        f"{ROLES}/{NAME}": {"rules": [rule]},
        f"{BINDINGS}/{NAME}": {
            "roleRef": {"kind": "Role", "name": NAME},
            "subjects": [{"kind": "User", "name": "system:anonymous"}],
        },
    }
