"""Write down which cluster a host belongs to."""

from __future__ import annotations

import os
from collections.abc import Collection

from .. import layout, record
from ..errors import Failure
from .changes import Changes


def has_lost_its_record(parts: Collection[str]) -> bool:
    """For a host without one. The record is written before any key, and a reset removes it after them."""
    has_keys = any(os.path.exists(f"{layout.KUBERNETES}/{name}") for name in layout.CLUSTER_KEYS)
    return has_keys and not {"pki", "kubelet", *layout.SERVERS}.isdisjoint(parts)


def claim(wanted: record.ClusterRecord, changes: Changes) -> None:
    found = record.load()
    if found and found.state == record.FORMED and (found.id != wanted.id or wanted.state == record.FORMING):
        raise Failure(f"Since it was read, this host has joined the cluster {found.name}. Is another run going on?")
    if found == wanted or not changes.make(f"record that the host belongs to {wanted.name} ({wanted.state})"):
        return
    if found and found.generation < wanted.generation and os.path.exists(layout.ENCRYPTION_CONFIG):
        # It has missed a restore, which may have brought other keys. It gets them as a blank host does.
        os.replace(layout.ENCRYPTION_CONFIG, f"{layout.ENCRYPTION_CONFIG}.generation-{found.generation}")
    record.save(wanted)
