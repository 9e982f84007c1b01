"""A host's own steps in its maintenance: pass the gate, make ready for a reboot, and come back."""

from __future__ import annotations

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from .. import commands, layout, record
from ..errors import Failure
from ..etcd import restarts
from ..kube.own_node import OwnNode
from . import health, systemd
from .changes import Changes
from .convergence import Gate, Member, pass_gate
from .part import Service, all_recorded

REBOOT_REQUIRED = "/run/reboot-required"
DEBIAN = "/etc/debian_version"


@dataclass(frozen=True)
class Maintenance:
    purpose: str
    timeout: int
    # auto, always or never.
    reboot: str
    # By the name of the part.
    gates: dict[str, Gate]
    member: Member | None
    node: OwnNode | None


def begin(order: Maintenance, changes: Changes) -> None:
    # A system that cannot tell is to say so before it is drained.
    _reboots(order)
    if not changes.check:
        _pass_gates(order)
        # A cordon would not tell of it on a single host, or on one that the operator had cordoned.
        record.store(layout.MAINTENANCE_RECORD, {"purpose": order.purpose})


def end(order: Maintenance, changes: Changes) -> None:
    if not changes.check:
        Path(layout.MAINTENANCE_RECORD).unlink(missing_ok=True)


def withdraw(order: Maintenance, changes: Changes) -> None:
    """Changes something only if the host is to reboot. A shutdown alone would cost etcd an election."""
    if not (_reboots(order) and changes.make("make ready for a reboot")):
        return
    # Again, as the drain and the operator's tasks may have taken long.
    _pass_gates(order)
    services = _services()
    if control_plane := [services[name].unit for name in layout.SERVERS[1:] if name in services]:
        # The API server fails its /readyz for a while before it stops, and so leaves the balancers.
        systemd.control("stop", *control_plane)
    if order.member and "etcd" in services and health.passes(services["etcd"].probe):
        if heir := restarts.step_down(order.member.etcdctl, order.member.client_url):
            changes.make(f"hand the lead to {heir}")
        restarts.stop_promptly(services["etcd"].unit)


def come_back(order: Maintenance, changes: Changes) -> None:
    """Starts what a boot would, for the sake of a run that was killed just before its reboot."""
    services = _services().values()
    for service in services:
        if not systemd.unit(service.unit).running and changes.make(f"start {service.unit}"):
            systemd.control("start", "--no-block", service.unit)
    if not changes.check:
        for service in services:
            health.await_healthy(service, order.timeout)
        if order.node:
            order.node.await_this_boot(order.timeout)


def asks_for_reboot() -> bool:
    if os.path.exists(REBOOT_REQUIRED):
        return True
    if os.path.exists(DEBIAN) or not shutil.which("dnf", path=commands.search_path()):
        return False
    # Its status is 1 for yes, and for an error too.
    done = commands.attempt(["dnf", "needs-restarting", "-r"], timeout=300)
    if done.returncode and "Reboot is required" not in done.stdout:
        raise Failure(
            f"`dnf needs-restarting -r` cannot tell whether to reboot: {done.stderr.strip()[-400:]}\n"
            "Install dnf-plugins-core, or set kube_maintenance_reboot to always or never."
        )
    return bool(done.returncode)


def _reboots(order: Maintenance) -> bool:
    return order.reboot == "always" or (order.reboot == "auto" and asks_for_reboot())


def _pass_gates(order: Maintenance) -> None:
    for name, service in _services().items():
        if name in order.gates and health.passes(service.probe):
            pass_gate(order.gates[name], service)


def _services() -> dict[str, Service]:
    """Those that start at boot, by the name of the part."""
    parts = all_recorded()
    services = {name: part.service for name in (*layout.SERVERS, *parts) if (part := parts.get(name)) and part.service}
    units = systemd.units([service.unit for service in services.values()])
    return {name: service for name, service in services.items() if units[service.unit].enabled}
