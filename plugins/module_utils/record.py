"""What a host remembers of the cluster that it belongs to."""

from __future__ import annotations

import json
import os
from collections.abc import Collection
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from . import files, layout
from .errors import Failure
from .host.changes import Changes

FORMAT = 1
FORMING = "forming"
FORMED = "formed"
# The phases of a rotation: the new key is accepted, then used, and then the old one goes.
TRUST, SWITCH, DROP = PHASES = ("trust", "switch", "drop")
# The states of an adoption. In all but the last, the other installer can have the cluster back.
SWAPPING, SWAPPED, UNDOING, COMMITTED = ("swapping", "swapped", "undoing", "committed")
# Among the settings that cannot change, the API servers' flag of that name.
ETCD_PREFIX, USUAL_PREFIX = "etcd-prefix", "/registry"


@dataclass(frozen=True)
class Rotation:
    phase: str
    # By ring, the marks of the keys that are to go.
    old: dict[str, list[str]]


@dataclass(frozen=True)
class ClusterRecord:
    id: str
    name: str
    # A cluster is forming until etcd has had a quorum. Only then can there be data to lose.
    state: str = FORMED
    # Counts restores. A host of an older generation holds writes that a restore has undone.
    generation: int = 0
    # etcd's cluster token: data made under another token belongs to another etcd cluster.
    etcd_token: str = ""
    # Component to version: kubernetes, etcd, containerd, runc, cni and so on.
    versions: dict[str, str] = field(default_factory=dict)
    # The values, at birth, of the settings that cannot change.
    fixed: dict[str, Any] = field(default_factory=dict)
    # Inventory name to address of the etcd and control-plane hosts, for the runs in which one does not answer.
    servers: dict[str, str] = field(default_factory=dict)
    # Counts changes of this record, so that a host that was away does not bring old values back.
    revision: int = 0
    # A Rotation, while one is under way.
    rotation: dict[str, Any] = field(default_factory=dict)
    # By ring, the marks of all keys that rotations have taken or are taking out.
    retired: dict[str, list[str]] = field(default_factory=dict)
    # Empty for a cluster that we have built.
    adoption: str = ""

    @property
    def has_way_back(self) -> bool:
        return self.adoption not in ("", COMMITTED)


def read_stored(path: str | Path) -> dict[str, Any] | None:
    """A stored JSON record without its format number. None if it is missing or damaged: both mean unknown."""
    try:
        stored: dict[str, Any] = json.loads(Path(path).read_bytes())
        found = stored.pop("format")
    except (FileNotFoundError, ValueError, KeyError, TypeError, AttributeError):
        return None
    if found != FORMAT:
        raise Failure(f"{path} has format {found}, from a newer release of keelson.k8s. Use that release.")
    return stored


def store(path: str | Path, record: dict[str, Any]) -> None:
    files.write(path, json.dumps({"format": FORMAT, **record}, indent=1, sort_keys=True).encode(), 0o600)


def load() -> ClusterRecord | None:
    stored = read_stored(layout.CLUSTER_RECORD)
    return None if stored is None else ClusterRecord(**stored)


def save(record: ClusterRecord) -> None:
    # A host's timers may be of a release that would stumble over the field.
    store(layout.CLUSTER_RECORD, {name: value for name, value in asdict(record).items() if value or name != "adoption"})


def has_lost_its_record(parts: Collection[str]) -> bool:
    """For a host without one. The record is written before any key, and a reset removes it after them."""
    has_keys = any(os.path.exists(f"{layout.KUBERNETES}/{name}") for name in layout.CLUSTER_KEYS)
    return has_keys and not {"pki", "kubelet", *layout.SERVERS}.isdisjoint(parts)


def claim(order: ClusterRecord, changes: Changes) -> None:
    found = load()
    if found and found.state == FORMED and (found.id != order.id or order.state == FORMING):
        raise Failure(f"Since it was read, this host has joined the cluster {found.name}. Is another run going on?")
    if found == order or not changes.make(f"record that the host belongs to {order.name} ({order.state})"):
        return
    if found and found.generation < order.generation and os.path.exists(layout.ENCRYPTION_CONFIG):
        # It has missed a restore, which may have brought other keys. It gets them as a blank host does.
        os.replace(layout.ENCRYPTION_CONFIG, f"{layout.ENCRYPTION_CONFIG}.generation-{found.generation}")
    save(order)
