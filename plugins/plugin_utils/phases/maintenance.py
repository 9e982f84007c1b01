"""A host's time out of service: for a kubelet's new minor version, or for `maintain`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import yaml

from ...module_utils.host.convergence import Member
from ...module_utils.host.maintenance import Maintenance
from ...module_utils.kube.drains import MAINTENANCE, REMOVAL, UPGRADE, Drain
from ...module_utils.kube.own_node import OwnNode
from ..catalogue import minors_between
from ..checks.version_rules import installed
from ..cluster import gates
from ..cluster.spec import Cluster, Host
from ..components import control_plane
from ..problems import Problems
from . import steps
from .plan import ClusterPlan, Plan

FINISHED_BY = {UPGRADE: "cluster.yml", MAINTENANCE: "the playbook maintain", REMOVAL: "remove_node"}


def add_upgrade_to(plan: ClusterPlan) -> None:
    """A kubelet that does not run could end no pod, so it is started without a drain."""
    cluster, rolled = plan.cluster, plan[steps.NODE_ROLL]
    due = [
        host
        for host in plan.hosts
        if (host.name in rolled and raises_minor(cluster, host))
        or host.name in plan[steps.RUNTIME_TAKEOVER]
        or _is_in(cluster, host, UPGRADE)
    ]
    add_to(plan, cluster, due, UPGRADE)


def raises_minor(cluster: Cluster, host: Host) -> bool:
    """By the kubelet that was last put in place: the cluster's record names the target before any restart.

    Only a restore lowers a minor version, and no budget is to stand in its way.
    """
    target = cluster.versions["kubernetes"]
    return minors_between(installed(host, "kubelet").get("kubernetes", target), target) > 0


def add_to(plan: Plan, cluster: Cluster, hosts: Sequence[Host], purpose: str) -> None:
    for host in cluster.nodes:
        if (other := cordon(cluster, host)) != purpose and other in FINISHED_BY:
            plan.problems.warn(
                f"An unfinished {other} has left it cordoned. Run {FINISHED_BY[other]} again.", host.name
            )
    plan.facts["hooks"] = {host.name: _hooks(host, purpose, plan.problems) for host in hosts}
    for host in hosts:
        order = asdict(_maintenance(cluster, host, purpose))
        for step in (steps.MAINTENANCE_BEGIN, steps.MAINTENANCE_RETURN, steps.MAINTENANCE_END):
            plan[step][host.name] = order
        if purpose == MAINTENANCE:
            plan[steps.MAINTENANCE_WITHDRAW][host.name] = order
        if plan.api and is_drained(cluster, host):
            plan[steps.UNCORDON][host.name] = drain = asdict(_drain(cluster, host, purpose))
            plan[steps.DRAIN][host.name] = {"nodes": [drain]}


def add_batches_to(plan: ClusterPlan) -> None:
    """The order of the nodes' rolling play, and the size of each batch."""
    cluster, rolled = plan.cluster, set(plan.hosts_of_plays().get(steps.NODE_ROLL.play, ()))
    hosts = in_order(cluster, [host for host in cluster.hosts if host.name in rolled], UPGRADE)
    plan.plays[steps.NODE_ROLL.play] = [host.name for host in hosts]
    plan.plays["node_batches"] = batches(cluster, hosts)


def batches(cluster: Cluster, hosts: Sequence[Host]) -> list[int]:
    """Their sizes. Servers and the first worker go alone."""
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
    return sizes or [1]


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
    """Whether a maintenance for that purpose is unfinished."""
    return purpose in (cordon(cluster, host), host.seen.maintenance)


def _hooks(host: Host, purpose: str, problems: Problems) -> dict[str, Any]:
    """What the playbook itself does in a host's maintenance: the operator's tasks, and the reboot."""
    settings = host.settings
    files = {
        name: path for name in ("kube_maintenance_tasks", "kube_maintenance_check") if (path := getattr(settings, name))
    }
    for name, path in files.items():
        if fault := _fault(Path(path)):
            problems.refuse(
                f"{name} is {path}, which {fault}. Name a file with a list of Ansible tasks.", host.name, setting=name
            )
    return {**files, "purpose": purpose, "reboot_timeout": settings.kube_maintenance_reboot_timeout}


def _maintenance(cluster: Cluster, host: Host, purpose: str) -> Maintenance:
    settings = host.settings
    # The inventory may name an etcd that is not there yet.
    etcdctl = next((path for path in host.part("etcd").binaries if path.endswith("/etcdctl")), "")
    # Without a network no node gets Ready.
    awaited = settings.kube_network_plugin != "none" or _live(cluster, host).get("ready") == "True"
    return Maintenance(
        purpose=purpose,
        timeout=settings.kube_wait_timeout,
        reboot=settings.kube_maintenance_reboot if purpose == MAINTENANCE else "never",
        gates=gates.of_host(cluster, host),
        member=Member(etcdctl, host.client_url) if etcdctl else None,
        node=OwnNode(cluster.balancer_url, host.node_name) if host.is_node and awaited else None,
    )


def _drain(cluster: Cluster, host: Host, purpose: str) -> Drain:
    # Its kubelet is silent, so no pod would ever be seen to end.
    dead, timeout = _live(cluster, host).get("ready") == "Unknown", host.settings.kube_drain_timeout
    return Drain(cluster.local_api_url, host.node_name, purpose, timeout, dead, live=cluster.live_nodes is not None)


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
