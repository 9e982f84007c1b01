"""What an upgrade does besides replacing services: a backup, a rehearsal and a report before, and a migration after."""

from __future__ import annotations

from dataclasses import asdict, replace
from typing import Any

from ...module_utils.etcd.upgrading import OneWay
from ..catalogue import minor, minors_between
from ..parts import backup
from ..spec import Cluster, Host
from . import rehearsals, work
from .draft import Draft
from .version_rules import STATEFUL, running


def plan(draft: Draft) -> None:
    """After the servers' own steps are planned."""
    cluster, steps = draft.cluster, draft.steps
    live = cluster.serving
    moves = any(set(running(cluster, name).values()) - {cluster.versions[name]} for name in STATEFUL)
    answers = any(host.part("etcd").healthy for host in cluster.etcd) or (live and not cluster.etcd)
    if moves and answers and any(steps[step] for step in ("claim", "etcd_roll", "control_plane_roll")):
        # By each host's own record, which takes the new versions right after: so a second run makes no second backup.
        steps["upgrade_backup"] = {
            h.name: backup_on_host(cluster, h, "upgrade") for h in cluster.control_plane if _is_news(cluster, h)
        }
    if "control_plane" not in draft.roles:
        return
    is_minor = any(
        minors_between(v, cluster.versions[name]) > 0 for name in STATEFUL for v in running(cluster, name).values()
    )
    if is_minor and cluster.settings.kube_upgrade_rehearsal:
        for name, rehearsal in rehearsals.plan(draft, list(steps["upgrade_backup"])).items():
            steps["upgrade_backup"][name]["rehearsal"] = rehearsal
            steps["upgrade_rehearsal"][name] = {}
    target = cluster.versions["kubernetes"]
    rises = any(minors_between(version, target) > 0 for version in running(cluster, "kubernetes").values())
    order = {"url": cluster.local_api_url, "minor": minor(target)}
    if rises:
        steps["upgrade_notice"] = {host.name: {**order, "marks": host is live[0]} for host in live if host.in_reach}
    able = [host for host in (*live, *cluster.control_plane) if host.in_reach]
    due = any(host.seen.migration_due for host in live) or rises or cluster.settings.kube_migrate_storage
    if due and able and cluster.stored:
        steps["migrate"][able[0].name] = order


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


def backup_on_host(cluster: Cluster, host: Host, purpose: str) -> dict[str, Any]:
    """It stays on the host: an operation is not to hang on a store."""
    assert host.seen.record
    config = replace(backup.config(cluster, host, host.seen.record.versions), store="", drill=False)
    tools = replace(backup.tools(cluster, host), downloads=[])
    order = {"config": asdict(config), "tools": asdict(tools), "proxy": work.sealed_proxy(host)}
    return {**order, "rclone_config": "", "local_store": "", "purpose": purpose}
