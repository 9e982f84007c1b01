"""A node's kubelet goes to our unit and back. Its containers run on, as containerd is not touched."""

from __future__ import annotations

import json
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from .. import commands, files, layout
from ..errors import Failure
from ..host import convergence, health, systemd
from ..host.changes import Changes
from ..host.part import DAEMONS, Service, forget
from ..kube import approval
from ..kube.api import Api
from ..kube.own_node import OwnNode
from ..pki import kubeconfig
from ..waiting import NotYet, wait_for
from . import archive, old_units
from .findings import KUBELET, NODE
from .preparation import KUBEADM_FLAGS

UNIT, BALANCER = DAEMONS[KUBELET], DAEMONS["balancer"]


@dataclass(frozen=True)
class KubeletSwap:
    node: OwnNode
    kubelet: convergence.Convergence
    # With the port of the proxy that it replaces.
    balancer: convergence.Convergence


def swap_kubelet(order: KubeletSwap, changes: Changes) -> None:
    if not changes.make("move the kubelet to our unit"):
        return
    saved, node, timeout = archive.required(), order.node, order.kubelet.timeout
    # Not after a swap that was cut short: the host may have booted since.
    containers = {} if NODE in saved.swapped else wait_for("the API, through the balancer", node.containers, timeout)
    pods = node.ready_pods() or set()
    saved.note(NODE, True)
    try:
        began = time.time()
        systemd.control("stop", UNIT)
        old_units.shadow(KUBELET)
        user = dict.fromkeys(("client-certificate", "client-key"), layout.KUBELET_CLIENT)
        files.write(layout.KUBELET_KUBECONFIG, json.dumps(kubeconfig.of_node(node.url, user)).encode(), 0o600)
        Path(KUBEADM_FLAGS).unlink(missing_ok=True)
        convergence.converge(order.kubelet, changes)
        node.await_return(began, pods, timeout)
        if saved.findings.proxy:
            Path(saved.findings.proxy).unlink(missing_ok=True)
            wait_for("the old proxy to end", lambda: _require_free(urlsplit(saved.findings.server).port), timeout)
        convergence.converge(order.balancer, changes)
    except Failure as error:
        try:
            _give_back(saved, node.name, timeout, set())
        except Failure as worse:
            raise Failure(f"{error}\nIts old kubelet was put back, to no avail: {worse}") from None
        raise Failure(f"{error}\nIt was rolled back to its old kubelet, which is healthy again.") from None
    now = wait_for("the API to list the node's pods", node.containers, timeout)
    if restarted := [name for name, before in containers.items() if now.get(name, before) != before]:
        raise Failure(
            f"These containers restarted as the kubelet was swapped: {', '.join(restarted)}. So the run stops before "
            "the next node. If they did so for reasons of their own, run it again."
        )


def approve_kubelet(order: dict[str, Any], changes: Changes) -> dict[str, Any]:
    """On a control-plane host, whose API server may still be the old one."""
    if changes.check:
        return {}
    applicants = {name: approval.Applicant(**each) for name, each in order["applicants"].items()}
    return {"cautions": approval.approve(Api(order["url"]), applicants, order["timeout"], changes)}


def _require_free(port: int | None) -> None:
    listing = commands.run(["ss", "--listening", "--tcp", "--processes", "--no-header", f"sport = :{port}"])
    own = commands.run(["systemctl", "show", "--value", "--property=ControlGroup", BALANCER]).strip()
    for pid in {word.partition(",")[0] for word in listing.split("pid=")[1:]}:
        with suppress(FileNotFoundError):
            if not own or own not in Path(f"/proc/{pid}/cgroup").read_text():
                raise NotYet(f"the process {pid} listens on port {port}")


def return_kubelet(order: dict[str, Any], changes: Changes) -> None:
    if changes.make("give the kubelet back"):
        pods = OwnNode(order["url"], order["name"]).ready_pods()
        _give_back(archive.required(), order["name"], order["timeout"], pods or set())


def _give_back(saved: archive.Archive, name: str, timeout: float, pods: set[str]) -> None:
    began = time.time()
    commands.attempt(["systemctl", "stop", UNIT], timeout=300)
    commands.attempt(["systemctl", "disable", "--now", BALANCER], timeout=300)
    saved.put_back(saved.halves[NODE])
    forget(KUBELET)
    systemd.control("reenable", UNIT)
    health.await_healthy(Service(UNIT), timeout, convergence.restart(Service(UNIT)))
    OwnNode(saved.findings.server, name).await_return(began, pods, timeout)
    saved.note(NODE, False)
