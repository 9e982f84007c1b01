"""Servers that a restore has left behind: nothing names them while they are away, and they stop as they return."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

from ...module_utils.record import FORMED
from ..parts.control_plane import COMPONENTS
from ..problems import Problems
from ..spec import Cluster, Host
from . import unfinished_restore
from .draft import Steps

SERVICES = ("etcd", *COMPONENTS)


def decide(cluster: Cluster, problems: Problems) -> tuple[Cluster, Steps]:
    """The cluster as the rest of the plan is to see it, and the steps that come before all others."""
    stored = cluster.stored
    steps: Steps = {"restore_leftovers": _leftovers(cluster)}
    if not stored or not stored.generation:
        return cluster, steps
    behind = {host.name for host in cluster.hosts if _is_behind(cluster, host)}
    halted = [host.name for host in cluster.hosts if host.name in behind and host.in_reach]
    if outside := sorted(behind.difference(halted)):
        problems.warn("It has missed a restore and may serve the old data. Put it inside the limit.", *outside)
    # A restore takes the servers that it cannot reach out of the record.
    away = [
        host.name for host in cluster.hosts if host.is_server and not (host.observation or host.name in stored.servers)
    ]
    steps["fence"] = {name: {} for name in halted}
    hosts = [_stopped(host) if host.name in halted else host for host in cluster.hosts]
    return without(Cluster(hosts, cluster.record), [*outside, *away]), steps


def without(cluster: Cluster, names: Collection[str]) -> Cluster:
    """A host without an address is in no balancer, and no API server or backup asks its etcd."""
    hosts = [replace(host, address="", observation=None) if host.name in names else host for host in cluster.hosts]
    servers = {name: address for name, address in cluster.record.servers.items() if name not in names}
    record, stored = replace(cluster.record, servers=servers), cluster.stored
    unchanged = stored and stored == replace(record, revision=stored.revision)
    return Cluster(hosts, stored if stored and unchanged else record)


def _leftovers(cluster: Cluster) -> dict[str, dict[str, str]]:
    """Of a restore whose end a host has missed, or one that was killed before it was recorded."""
    hosts = [host for host in cluster.hosts if host.in_reach and (host.seen.restore or host.seen.unpacked_backup)]
    over = not unfinished_restore.find(cluster)
    return {host.name: {"host": host.name, "data_dir": ""} for host in hosts if over}


def _is_behind(cluster: Cluster, host: Host) -> bool:
    seen = host.observation
    if not (seen and seen.record and seen.record.state == FORMED and any(name in seen.parts for name in SERVICES)):
        return False
    # A role that ran alone may have given it the new record already.
    old_data = host.part("etcd").running and seen.etcd.token != cluster.record.etcd_token
    return old_data or not cluster.is_current(host)


def _stopped(host: Host) -> Host:
    parts = {
        name: replace(state, running=False, healthy=False) if name in SERVICES else state
        for name, state in host.seen.parts.items()
    }
    return replace(host, observation=replace(host.seen, parts=parts, nodes=None))
