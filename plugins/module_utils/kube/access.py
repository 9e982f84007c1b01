"""What a cluster needs before its first node: rights, join tokens and the canary Secret."""

from __future__ import annotations

import base64
import datetime
import secrets

from ..host.changes import Changes
from .api import Api, Object

ADMINS = "keelson:cluster-admins"
JOINERS = "system:bootstrappers:keelson"
KUBELET_CLIENT = "kube-apiserver-kubelet-client"
CANARY = "keelson-canary"
TOKEN_TYPE = "bootstrap.kubernetes.io/token"
# Begins the description of a token that is made for one node.
JOINS = "Joins "
TOKEN_LIFE = datetime.timedelta(minutes=30)
SECRETS = "/api/v1/namespaces/kube-system/secrets"
BINDINGS = "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings"
# Joiners may ask for a certificate, but nothing approves that by itself: a token is good for one node name only.
RIGHTS = {
    "keelson:cluster-admins": ("cluster-admin", "Group", ADMINS),
    "keelson:kubelet-bootstrap": ("system:node-bootstrapper", "Group", JOINERS),
    "keelson:kubelet-client-renewal": (
        "system:certificates.k8s.io:certificatesigningrequests:selfnodeclient",
        "Group",
        "system:nodes",
    ),
    "keelson:apiserver-kubelet-client": ("system:kubelet-api-admin", "User", KUBELET_CLIENT),
}


def grant(api: Api, changes: Changes) -> None:
    for name, (role, kind, subject) in RIGHTS.items():
        binding = {
            "roleRef": {"kind": "ClusterRole", "name": role},
            "subjects": [{"kind": kind, "name": subject}],
        }
        _create(api, BINDINGS, name, binding, changes)
    # Drills and restores read it, to prove that a backup's Secrets decrypt.
    _create(api, SECRETS, CANARY, {"stringData": {"canary": secrets.token_hex(16)}}, changes)


def issue_token(api: Api, node: str, token: str) -> None:
    expiry = (datetime.datetime.now(datetime.timezone.utc) + TOKEN_LIFE).strftime("%Y-%m-%dT%H:%M:%SZ")
    name, body = token_secret(token, {"description": JOINS + node, "expiration": expiry})
    api.store(f"{SECRETS}/{name}", body)


def token_secret(token: str, more: dict[str, str]) -> tuple[str, Object]:
    """The name and body of the Secret that lets a token's holder ask to join."""
    token_id, secret = token.split(".")
    use = {"usage-bootstrap-authentication": "true", "auth-extra-groups": JOINERS}
    fields = {"token-id": token_id, "token-secret": secret, **use, **more}
    data = {name: base64.b64encode(value.encode()).decode() for name, value in fields.items()}
    return f"bootstrap-token-{token_id}", {"type": TOKEN_TYPE, "data": data}


def tokens(api: Api) -> list[Object]:
    return list(api.insist("GET", f"{SECRETS}?fieldSelector=type={TOKEN_TYPE}")["items"])


def is_our_token(secret: Object) -> bool:
    return base64.b64decode(secret.get("data", {}).get("auth-extra-groups", "")).decode() == JOINERS


def revoke_token(api: Api, token_id: str) -> None:
    api.insist("DELETE", f"{SECRETS}/bootstrap-token-{token_id}")


def revoke_leftovers(api: Api, changes: Changes) -> None:
    """The tokens of runs that were interrupted. This one holds the lock, and has issued none yet."""
    for secret in filter(is_our_token, tokens(api)):
        description = base64.b64decode(secret["data"].get("description", "")).decode()
        node = description.removeprefix(JOINS)
        if description.startswith(JOINS) and changes.make(f"delete an earlier token for {node}"):
            api.insist("DELETE", f"{SECRETS}/{secret['metadata']['name']}")


def _create(api: Api, collection: str, name: str, body: Object, changes: Changes) -> None:
    if not api.insist("GET", f"{collection}/{name}") and changes.make(f"create {name}"):
        api.insist("POST", collection, {"metadata": {"name": name}, **body})
