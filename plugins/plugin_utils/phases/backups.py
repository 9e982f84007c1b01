"""The backups that other operations make on their way."""

from __future__ import annotations

from dataclasses import asdict, replace
from typing import Any

from ..cluster.spec import Cluster, Host
from ..components import backup, work
from ..problems import Problems

REMEDY = "To go on without a backup, add -e skip_backup=true"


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
