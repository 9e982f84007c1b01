"""A kubeconfig for one user of one cluster, with its credentials embedded. It is written as JSON, which is YAML."""

from __future__ import annotations

import base64
import json
from dataclasses import dataclass, field
from typing import Any

from .. import layout


@dataclass(frozen=True)
class Kubeconfig:
    server: str
    cluster_name: str
    user_name: str
    ca: bytes
    certificate: bytes
    key: bytes = field(repr=False)


def render(config: Kubeconfig) -> bytes:
    context = f"{config.user_name}@{config.cluster_name}"
    cluster = {"server": config.server, "certificate-authority-data": _encoded(config.ca)}
    user = {"client-certificate-data": _encoded(config.certificate), "client-key-data": _encoded(config.key)}
    document = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": config.cluster_name, "cluster": cluster}],
        "users": [{"name": config.user_name, "user": user}],
        "contexts": [{"name": context, "context": {"cluster": config.cluster_name, "user": config.user_name}}],
        "current-context": context,
    }
    return json.dumps(document, indent=2).encode() + b"\n"


def of_node(server: str, user: dict[str, str]) -> dict[str, Any]:
    """For a kubelet's first request. It names the CA's file, so the kubelet's own kubeconfig will too."""
    return {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "local", "cluster": {"server": server, "certificate-authority": layout.CA}}],
        "users": [{"name": "joiner", "user": user}],
        "contexts": [{"name": "join", "context": {"cluster": "local", "user": "joiner"}}],
        "current-context": "join",
    }


def parse(data: bytes) -> Kubeconfig | None:
    """None for anything that `render` did not write."""
    try:
        document = json.loads(data)
        (cluster,), (user,) = document["clusters"], document["users"]
        return Kubeconfig(
            server=cluster["cluster"]["server"],
            cluster_name=cluster["name"],
            user_name=user["name"],
            ca=base64.b64decode(cluster["cluster"]["certificate-authority-data"]),
            certificate=base64.b64decode(user["user"]["client-certificate-data"]),
            key=base64.b64decode(user["user"]["client-key-data"]),
        )
    except (ValueError, KeyError, TypeError):
        return None


def _encoded(data: bytes) -> str:
    return base64.b64encode(data).decode()
