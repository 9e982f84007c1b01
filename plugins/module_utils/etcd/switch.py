"""Stop and start this host's member, leaving its files and data as they are."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from ..errors import Failure
from ..host import health, systemd
from ..host.changes import Changes
from ..host.part import recorded

UNIT = "etcd.service"


def stop(order: dict[str, Any], changes: Changes) -> None:
    unit = systemd.unit(UNIT)
    if unit.running:
        changes.make(f"stop {UNIT}")
    # Also one that is between two crashes, and would come back.
    if unit.exists and not changes.check:
        systemd.control("stop", UNIT)


def start(order: dict[str, Any], changes: Changes) -> None:
    """Does not wait: a member serves only once a quorum has started."""
    if not systemd.unit(UNIT).running and changes.make(f"start {UNIT}"):
        systemd.control("start", UNIT)


def await_started(order: dict[str, Any], changes: Changes) -> None:
    """Without a quorum a member cannot serve, and it is enough that it runs."""
    if changes.check:
        return
    part = recorded("etcd")
    if not part or not part.service:
        raise Failure("etcd was never set up in full on this host. Run cluster.yml.")
    health.await_healthy(part.service if order["serves"] else replace(part.service, probe=None), order["timeout"])
