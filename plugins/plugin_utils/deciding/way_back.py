"""The backup before a reset, or before a restore over a working cluster."""

from __future__ import annotations

from typing import Any

from ..problems import Problems
from ..spec import Cluster
from .upgrade_steps import backup_on_host

REMEDY = "To go on without a backup, add -e skip_backup=true"


def plan(cluster: Cluster, purpose: str, problems: Problems) -> dict[str, dict[str, Any]]:
    """The order of the one host that makes it."""
    external = cluster.settings.etcd_external_endpoints
    endpoints = external or [host.client_url for host in cluster.healthy_members]
    able = cluster.backup_makers
    if not (endpoints and able):
        lack = "no host inside the limit holds the cluster's keys" if endpoints else "no member of etcd is healthy"
        problems.refuse(f"A {purpose} first makes a backup, but {lack}. {REMEDY}")
        return {}
    order = backup_on_host(cluster, able[0], purpose)
    order["config"]["endpoints"] = endpoints
    return {able[0].name: {**order, "remedy": f"The {purpose} has not begun. {REMEDY}"}}
