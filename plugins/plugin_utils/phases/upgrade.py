"""What an upgrade does besides restarts: a backup, a rehearsal and a report before, and a migration after."""

from __future__ import annotations

import base64
from collections.abc import Collection
from dataclasses import asdict
from typing import Any

from ...module_utils import layout
from ...module_utils.backup.rehearsal import Rehearsal
from ...module_utils.etcd.restarts import OneWay
from ...module_utils.kube import inheritance
from ...module_utils.pki import rings
from ..catalogue import minor, minors_between
from ..checks.version_rules import STATEFUL, running
from ..cluster.spec import Cluster, Host
from ..components import formats, work
from ..components.control_plane import APISERVER, CONTROLLER_MANAGER, SCHEDULER, UNENCRYPTED
from ..phases import steps
from . import backups
from .plan import ClusterPlan

# By part, where the operator's flags come from.
SETTINGS = {
    "etcd": "etcd_extra_args",
    APISERVER: "kube_apiserver_extra_args and the feature gates",
    CONTROLLER_MANAGER: "kube_controller_extra_args and the feature gates",
    SCHEDULER: "kube_scheduler_extra_args and the feature gates",
    "kubelet": "kubelet_extra_args",
}


def add_to(plan: ClusterPlan) -> None:
    """After the servers' own steps are planned."""
    cluster = plan.cluster
    live = cluster.serving
    moves = any(set(running(cluster, name).values()) - {cluster.versions[name]} for name in STATEFUL)
    answers = any(host.part("etcd").healthy for host in cluster.etcd) or (live and not cluster.etcd)
    if moves and answers and any(plan[step] for step in (steps.RECORD, steps.ETCD_ROLL, steps.CONTROL_PLANE_ROLL)):
        # By each host's own record, which takes the new versions right after: so a second run makes no second backup.
        plan[steps.UPGRADE_BACKUP] = {
            h.name: backups.on_host(cluster, h, "upgrade") for h in cluster.control_plane if _is_news(cluster, h)
        }
    if "control_plane" not in plan.roles:
        return
    is_plain = inheritance.SECRETS in cluster.inherited and cluster.settings.kube_encrypt_secret_data
    if is_plain and all(host.in_reach for host in cluster.control_plane):
        plan[steps.ENCRYPT][live[0].name] = rewriting(cluster)
    is_minor = any(
        minors_between(v, cluster.versions[name]) > 0 for name in STATEFUL for v in running(cluster, name).values()
    )
    if is_minor and cluster.settings.kube_upgrade_rehearsal:
        for name, rehearsal in _rehearsals(plan, list(plan[steps.UPGRADE_BACKUP])).items():
            plan[steps.UPGRADE_REHEARSAL][name] = {"rehearsal": rehearsal}
    target = cluster.versions["kubernetes"]
    rises = any(minors_between(version, target) > 0 for version in running(cluster, "kubernetes").values())
    order = {"url": cluster.local_api_url, "minor": minor(target)}
    if rises:
        plan[steps.UPGRADE_NOTICE] = {host.name: {**order, "marks": host is live[0]} for host in live if host.in_reach}
    able = [host for host in (*live, *cluster.control_plane) if host.in_reach]
    due = any(host.seen.migration_due for host in live) or rises or cluster.settings.kube_migrate_storage
    if due and able and cluster.stored:
        plan[steps.MIGRATE][able[0].name] = order


def rewriting(cluster: Cluster) -> dict[str, Any]:
    """The order to store every Secret under the key in use."""
    return {
        "url": cluster.local_api_url,
        "etcdctl": cluster.binary("etcd", "etcdctl"),
        "endpoints": cluster.etcd_endpoints,
        "prefix": cluster.etcd_prefix,
        "key": cluster.rings[rings.ENCRYPTION][0].public,
    }


def one_way(cluster: Cluster, host: Host) -> OneWay | None:
    """For an etcd member that goes up a minor version."""
    target = cluster.versions["etcd"]
    if minors_between(running(cluster, "etcd").get(host.name, target), target) < 1:
        return None
    return OneWay(minor(target), [member.client_url for member in cluster.etcd], host.settings.etcd_backup_directory)


def _is_news(cluster: Cluster, host: Host) -> bool:
    if host not in cluster.backup_makers:
        return False
    assert host.seen.record
    return any(host.seen.record.versions[name] != cluster.versions[name] for name in STATEFUL)


def _rehearsals(plan: ClusterPlan, makers: Collection[str]) -> dict[str, dict[str, Any]]:
    """`makers` make a backup. One stands for all that have the same settings."""
    cluster, versions = plan.cluster, plan.cluster.versions
    able = [host for host in cluster.control_plane if host.name in makers and host.part(APISERVER).digest]
    target = f"Kubernetes {versions['kubernetes']} with etcd {versions['etcd']}"
    # A control-plane host has the binaries of all of them.
    command_lines = [
        (formats.command_line(part), SETTINGS[part.name])
        for host in _unlike([host for host in plan.hosts if host.name in plan.parts])
        for parts in plan.parts_in_roles(host).values()
        for part in parts
        if part.name in SETTINGS
    ]
    orders: dict[str, dict[str, Any]] = {}
    for host in _unlike(able):
        server = next(part for part in plan.parts[host.name]["control_plane"] if part.name == APISERVER)
        # The unit makes that file as it starts. The original reads the same Secrets.
        flags = [flag.replace(UNENCRYPTED, layout.ENCRYPTION_CONFIG) for flag in formats.command_line(server)[1:]]
        own = [file for file in server.files if not file.path.startswith(layout.UNITS)]
        files = {file.path: work.seal(host, base64.b64decode(file.data)) for file in own}
        orders[host.name] = asdict(Rehearsal(versions, target, [] if orders else command_lines, flags, files))
    return orders


def _unlike(hosts: list[Host]) -> list[Host]:
    """The first of each kind."""
    kinds: dict[tuple[object, ...], Host] = {}
    for host in hosts:
        own = {name: value for name, value in host.values.items() if name.endswith(("_args", "_gates", "_files"))}
        kinds.setdefault((host.is_etcd, host.is_control_plane, repr(sorted(own.items()))), host)
    return list(kinds.values())
