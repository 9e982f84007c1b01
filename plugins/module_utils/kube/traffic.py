"""The last check of the pod network. It asks CoreDNS, which every cluster has, and so starts no pod."""

from __future__ import annotations

import itertools
import secrets
import socket
from collections.abc import Collection, Iterator

from ..apply.objects import holds
from ..waiting import NotYet, wait_for
from .api import Api, Object
from .pulls import pods_in

PORT = 53
MOST_NODES = 3
POLICIES = "/apis/networking.k8s.io/v1/namespaces/kube-system/networkpolicies?limit=1"


def await_pods(api: Api, own: str, nodes: Collection[str], name: str, timeout: float) -> None:
    """From this host, the Node `own`, to pods on others among `nodes`. Through the Service, a pod here would do."""
    reached, patience = {own}, _patience()

    def probe() -> None:
        pods = api.items(pods_in("kube-system", "k8s-app=kube-dns"))
        places = {pod["spec"]["nodeName"]: pod["status"]["podIP"] for pod in pods if _serves(pod)}
        troubles, seconds = [], next(patience)
        for node in sorted(places.keys() & set(nodes) - reached)[: MOST_NODES + 1 - len(reached)]:
            try:
                _ask(places[node], name, seconds)
                reached.add(node)
            except OSError as error:
                troubles.append(f"{places[node]} on {node}: {error}")
        # A policy may well admit only pods.
        if troubles and not api.items(POLICIES):
            raise NotYet(
                f"no answer from CoreDNS at {'; '.join(troubles)}. Let the pod network's ports and addresses pass "
                "between the hosts, in their firewalls and in the network's."
            )

    wait_for(f"traffic from {own} to pods on other nodes", probe, timeout)


def await_dns(server: str, name: str, address: str, timeout: float) -> None:
    patience = _patience()

    def probe() -> None:
        try:
            records = _ask(server, name, next(patience))
        except OSError as error:
            raise NotYet(f"{error}. Check the pod network and kube-proxy.") from None
        if socket.inet_aton(address) not in records:
            raise NotYet(f"an answer without {address}")

    wait_for(f"the DNS Service at {server} to resolve {name}", probe, timeout)


def _patience() -> Iterator[float]:
    """Short while the first rules are being written, and then enough for a slow link."""
    return itertools.chain([0.5] * 10, itertools.repeat(2))


def _serves(pod: Object) -> bool:
    return holds(pod, "Ready") and "deletionTimestamp" not in pod["metadata"]


def _ask(server: str, name: str, seconds: float) -> bytes:
    labels = b"".join(bytes([len(label)]) + label for label in name.encode().split(b"."))
    # One question, recursion desired: an A record of class IN.
    query = secrets.token_bytes(2) + b"\1\0\0\1\0\0\0\0\0\0" + labels + b"\0\0\1\0\1"
    with socket.socket(socket.AF_INET6 if ":" in server else socket.AF_INET, socket.SOCK_DGRAM) as connection:
        connection.settimeout(seconds)
        connection.connect((server, PORT))
        connection.send(query)
        return connection.recv(4096)[len(query) :]
