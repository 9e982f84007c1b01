"""A host's turn out of service: for a kubelet's new minor version, or for `maintain`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import yaml

from ...module_utils.host.converging import Member
from ...module_utils.host.turn import Order
from ...module_utils.kube.draining import MAINTENANCE, REMOVAL, UPGRADE
from ...module_utils.kube.own_node import OwnNode
from ..catalogue import minors_between
from ..parts import control_plane
from ..problems import Problems
from ..spec import Cluster, Host
from . import gates
from .draft import Draft, Steps
from .version_rules import installed

FINISHED_BY = {UPGRADE: "cluster.yml", MAINTENANCE: "the playbook maintain", REMOVAL: "remove_node"}


def plan_upgrade(draft: Draft, api: Host) -> None:
    """A kubelet that does not run could end no pod, so it is started without a turn."""
    cluster, rolled = draft.cluster, draft.steps["node_roll"]
    due = [h for h in draft.hosts if (h.name in rolled and raises_minor(cluster, h)) or _is_in(cluster, h, UPGRADE)]
    draft.steps.update(plan(cluster, due, UPGRADE, api, draft.problems))


def raises_minor(cluster: Cluster, host: Host) -> bool:
    """By the kubelet that was last put in place: the cluster's record names the target before any restart.

    Only a restore lowers a minor version, and no budget is to stand in its way.
    """
    target = cluster.versions["kubernetes"]
    return minors_between(installed(host, "kubelet").get("kubernetes", target), target) > 0


def plan(cluster: Cluster, hosts: Sequence[Host], purpose: str, api: Host | None, problems: Problems) -> Steps:
    for host in cluster.nodes:
        if (other := cordon(cluster, host)) != purpose and other in FINISHED_BY:
            problems.warn(f"An unfinished {other} has left it cordoned. Run {FINISHED_BY[other]} again.", host.name)
    drained = [host for host in hosts if is_drained(cluster, host)]
    return {
        "turn": {host.name: _turn(cluster, host, purpose, problems) for host in hosts},
        "drain": {host.name: _drain(cluster, host, purpose, api) for host in drained} if api else {},
    }


def plays(cluster: Cluster, steps: Steps) -> dict[str, list[Any]]:
    """The hosts of the nodes' rolling play, and the size of each batch. Servers and the first worker go alone."""
    rolled = {name for step in ("turn", "containerd_roll", "node_roll") for name in steps.get(step, ())}
    hosts = in_order(cluster, [host for host in cluster.hosts if host.name in rolled], UPGRADE)
    given = cluster.settings.kube_upgrade_batch
    workers = sum(not host.is_server for host in cluster.hosts)
    most = workers * int(given[:-1]) // 100 if given.endswith("%") else int(given)
    first = next((host for host in hosts if not host.is_server), None)
    sizes: list[int] = []
    room = 0
    for host in hosts:
        alone = host.is_server or host is first
        if alone or room < 1:
            sizes.append(0)
            room = 1 if alone else most
        sizes[-1] += 1
        room -= 1
    return {"nodes_in_turn": [host.name for host in hosts], "node_batches": sizes or [1]}


def in_order(cluster: Cluster, hosts: Sequence[Host], purpose: str) -> list[Host]:
    """What is out of service already goes first, so that no second host joins it. Then servers, then workers."""
    return sorted(hosts, key=lambda host: (is_sound(host), not _is_in(cluster, host, purpose), not host.is_server))


def is_sound(host: Host) -> bool:
    names = ("etcd", *control_plane.COMPONENTS, "containerd", "kubelet")
    return all(host.part(name).healthy for name in names if host.part(name).digest)


def is_drained(cluster: Cluster, host: Host) -> bool:
    """The pods of a cluster's only node have nowhere to go."""
    return host.is_node and len(cluster.nodes) > 1


def cordon(cluster: Cluster, host: Host) -> str:
    return _live(cluster, host).get("cordon", "")


def _is_in(cluster: Cluster, host: Host, purpose: str) -> bool:
    """Whether a turn for that purpose is unfinished."""
    return purpose in (cordon(cluster, host), host.seen.turn)


def _turn(cluster: Cluster, host: Host, purpose: str, problems: Problems) -> dict[str, Any]:
    settings = host.settings
    for name in ("kube_maintenance_tasks", "kube_maintenance_check"):
        if (path := getattr(settings, name)) and (fault := _fault(Path(path))):
            problems.refuse(
                f"{name} is {path}, which {fault}. Name a file with a list of Ansible tasks.", host.name, setting=name
            )
    # The inventory may name an etcd that is not there yet.
    etcdctl = next((path for path in host.part("etcd").programs if path.endswith("/etcdctl")), "")
    # Without a network no node gets Ready.
    awaited = settings.kube_network_plugin != "none" or _live(cluster, host).get("ready") == "True"
    order = Order(
        purpose=purpose,
        timeout=settings.kube_wait_timeout,
        reboot=settings.kube_maintenance_reboot if purpose == MAINTENANCE else "never",
        gates=gates.of_host(cluster, host),
        member=Member(etcdctl, host.client_url) if etcdctl else None,
        node=OwnNode(cluster.balancer_url, host.node_name) if host.is_node and awaited else None,
    )
    return {
        "purpose": purpose,
        "order": asdict(order),
        "tasks": settings.kube_maintenance_tasks or "",
        "check": settings.kube_maintenance_check or "",
        "reboot_timeout": settings.kube_maintenance_reboot_timeout,
    }


def _drain(cluster: Cluster, host: Host, purpose: str, api: Host) -> dict[str, Any]:
    return {
        "api": api.name,
        "live": cluster.live_nodes is not None,
        "url": cluster.local_api_url,
        "node": host.node_name,
        "purpose": purpose,
        "timeout": host.settings.kube_drain_timeout,
        # Its kubelet is silent, so no pod would ever be seen to end.
        "dead": _live(cluster, host).get("ready") == "Unknown",
    }


def _fault(path: Path) -> str:
    """Ansible itself would read the file only once the host is drained."""
    try:
        content = path.read_bytes()
        tasks = None if content.startswith(b"$ANSIBLE_VAULT") else yaml.compose(content, yaml.SafeLoader)
    except OSError as error:
        return f"cannot be read: {error.strerror}"
    except yaml.YAMLError as error:
        return f"is not YAML: {' '.join(str(error).split())}"
    if tasks is None:
        return ""
    if not isinstance(tasks, yaml.SequenceNode) or not all(isinstance(t, yaml.MappingNode) for t in tasks.value):
        return "holds something else"
    return "is a playbook" if any(key.value == "hosts" for task in tasks.value for key, _ in task.value) else ""


def _live(cluster: Cluster, host: Host) -> dict[str, str]:
    return (cluster.live_nodes or {}).get(host.node_name, {}) if host.is_node else {}
