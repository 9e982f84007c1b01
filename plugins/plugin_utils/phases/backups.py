"""The backups that other operations make on their way, and the trial of a new store."""

from __future__ import annotations

from dataclasses import asdict, replace
from typing import Any

from ..cluster.spec import Cluster, Host
from ..components import backup, change_reasons, work
from ..problems import Problems
from . import steps
from .plan import ClusterPlan

REMEDY = "To go on without a backup, add -e skip_backup=true"
OF_THE_STORE = {"etcd_backup_store", "etcd_backup_rclone_config"}


def add_trial_to(plan: ClusterPlan) -> None:
    """On one host, and only until the settings are in place on one. A store that is down then stops no run."""
    cluster = plan.cluster
    hosts = [host for host in cluster.control_plane if host.name in plan.parts]
    able = [host for host in hosts if host.in_reach]
    if not (cluster.settings.remote_store and able) or any(_has_the_store(plan, host) for host in hosts):
        return
    host = able[0]
    plan[steps.STORE_TRIAL][host.name] = {
        "store": cluster.settings.remote_store,
        "cluster_name": cluster.record.name,
        "tools": asdict(replace(backup.tools(cluster, host), packages=[])),
        "rclone_config": work.seal(host, (cluster.settings.etcd_backup_rclone_config or "").encode()),
        "proxy": work.sealed_proxy(host),
    }


def _has_the_store(plan: ClusterPlan, host: Host) -> bool:
    part = next(each for each in plan.parts[host.name]["timers"] if each.name == "backup")
    return bool(host.part(part.name).digest) and OF_THE_STORE.isdisjoint(change_reasons.changed_settings(host, part))


def on_host(cluster: Cluster, host: Host, purpose: str) -> dict[str, Any]:
    """It stays on the host: an operation is not to hang on a store."""
    assert host.seen.record
    config = replace(backup.config(cluster, host, host.seen.record.versions), store="", drill=False)
    tools = replace(backup.tools(cluster, host), downloads=[])
    order = {"config": asdict(config), "tools": asdict(tools), "proxy": work.sealed_proxy(host)}
    return {**order, "rclone_config": "", "local_store": "", "purpose": purpose}


def way_back(cluster: Cluster, purpose: str, problems: Problems) -> dict[str, dict[str, Any]]:
    """Before a reset, or a restore over a working cluster: the order of the one host that makes it."""
    external = cluster.settings.etcd_external_endpoints
    endpoints = external or [host.client_url for host in cluster.healthy_members]
    able = cluster.backup_makers
    if not (endpoints and able):
        lack = "no host inside the limit holds the cluster's keys" if endpoints else "no member of etcd is healthy"
        problems.refuse(f"A {purpose} first makes a backup, but {lack}. {REMEDY}")
        return {}
    order = on_host(cluster, able[0], purpose)
    order["config"]["endpoints"] = endpoints
    return {able[0].name: {**order, "remedy": f"The {purpose} has not begun. {REMEDY}"}}
