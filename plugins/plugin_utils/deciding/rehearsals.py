"""What is tried on the backup before an upgrade to a new minor, and on which hosts."""

from __future__ import annotations

import base64
from collections.abc import Collection
from dataclasses import asdict
from typing import Any

from ...module_utils import layout
from ...module_utils.backup.rehearsal import Order
from ...module_utils.host import unit_files
from ...module_utils.host.part import Part
from ..parts.control_plane import APISERVER, CONTROLLER_MANAGER, SCHEDULER, UNENCRYPTED
from ..spec import Host
from . import work
from .draft import Draft

# By part, where the operator's flags come from.
SETTINGS = {
    "etcd": "etcd_extra_args",
    APISERVER: "kube_apiserver_extra_args and the feature gates",
    CONTROLLER_MANAGER: "kube_controller_extra_args and the feature gates",
    SCHEDULER: "kube_scheduler_extra_args and the feature gates",
    "kubelet": "kubelet_extra_args",
}


def plan(draft: Draft, makers: Collection[str]) -> dict[str, dict[str, Any]]:
    """`makers` make a backup. One stands for all that have the same settings."""
    cluster, versions = draft.cluster, draft.cluster.versions
    able = [host for host in cluster.control_plane if host.name in makers and host.part(APISERVER).digest]
    target = f"Kubernetes {versions['kubernetes']} with etcd {versions['etcd']}"
    # A control-plane host has the programs of all of them.
    command_lines = [
        (_command_line(part), SETTINGS[part.name])
        for host in _unlike([host for host in draft.hosts if host.name in draft.parts])
        for parts in draft.parts_in_roles(host).values()
        for part in parts
        if part.name in SETTINGS
    ]
    orders: dict[str, dict[str, Any]] = {}
    for host in _unlike(able):
        server = next(part for part in draft.parts[host.name]["control_plane"] if part.name == APISERVER)
        # The unit makes that file as it starts. The original reads the same Secrets.
        flags = [flag.replace(UNENCRYPTED, layout.ENCRYPTION_CONFIG) for flag in _command_line(server)[1:]]
        own = [file for file in server.files if not file.path.startswith(layout.UNITS)]
        files = {file.path: work.seal(host, base64.b64decode(file.data)) for file in own}
        orders[host.name] = asdict(Order(versions, target, [] if orders else command_lines, flags, files))
    return orders


def _unlike(hosts: list[Host]) -> list[Host]:
    """The first of each kind."""
    kinds: dict[tuple[object, ...], Host] = {}
    for host in hosts:
        own = {name: value for name, value in host.values.items() if name.endswith(("_args", "_gates", "_files"))}
        kinds.setdefault((host.is_etcd, host.is_control_plane, repr(sorted(own.items()))), host)
    return list(kinds.values())


def _command_line(part: Part) -> list[str]:
    unit = next(file for file in part.files if file.path == f"{layout.UNITS}/{part.name}.service")
    return unit_files.commands(base64.b64decode(unit.data).decode())[0]
