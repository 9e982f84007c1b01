"""Whether the cluster works: nodes are Ready, and a name resolves through the DNS Service."""

from __future__ import annotations

import secrets
import socket
from collections.abc import Sequence

from ..apply.objects import condition
from ..waiting import NotYet, wait_for
from .api import Api, Object
from .nodes import NODES


def await_ready(api: Api, names: Sequence[str], timeout: float) -> None:
    def probe() -> None:
        live = {node["metadata"]["name"]: node for node in api.items(NODES)}
        troubles = [f"{name}: {trouble}" for name in names if (trouble := _trouble(live.get(name)))]
        if troubles:
            raise NotYet("; ".join(troubles[:10]))

    wait_for("the nodes to be Ready", probe, timeout, 0.5)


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
