"""Servers that a restore has left behind: nothing names them while they are away, and they stop as they return."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

from ...module_utils.record import FORMED
from ..components.control_plane import COMPONENTS
from ..problems import Problems
from . import unfinished_restore
from .spec import Cluster, Host

SERVICES = ("etcd", *COMPONENTS)


def decide(cluster: Cluster, problems: Problems) -> tuple[Cluster, list[str]]:
    """The cluster as the rest of the plan is to see it, and the hosts that have to be stopped first."""
    stored = cluster.stored
    if not stored or not stored.generation:
        return cluster, []
    behind = {host.name for host in cluster.hosts if _is_behind(cluster, host)}
    halted = [host.name for host in cluster.hosts if host.name in behind and host.in_reach]
    if outside := sorted(behind.difference(halted)):
        problems.warn("It has missed a restore and may serve the old data. Put it inside the limit.", *outside)
    # A restore takes the servers that it cannot reach out of the record.
    away = [
        host.name for host in cluster.hosts if host.is_server and not (host.observation or host.name in stored.servers)
    ]
    hosts = [_stopped(host) if host.name in halted else host for host in cluster.hosts]
    return without(Cluster(hosts, cluster.record), [*outside, *away]), halted


def without(cluster: Cluster, names: Collection[str]) -> Cluster:
    """A host without an address is in no balancer, and no API server or backup asks its etcd."""
    hosts = [replace(host, address="", observation=None) if host.name in names else host for host in cluster.hosts]
    servers = {name: address for name, address in cluster.record.servers.items() if name not in names}
    record, stored = replace(cluster.record, servers=servers), cluster.stored
    unchanged = stored and stored == replace(record, revision=stored.revision)
    return Cluster(hosts, stored if stored and unchanged else record)


def leftovers(cluster: Cluster) -> list[str]:
    """The hosts that have missed the end of a restore, or hold what one unpacked that was killed before it began."""
    hosts = [host.name for host in cluster.hosts if host.in_reach and (host.seen.restore or host.seen.unpacked_backup)]
    return [] if unfinished_restore.find(cluster) else hosts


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
