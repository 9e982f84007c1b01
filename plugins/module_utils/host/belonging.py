"""Write down which cluster a host belongs to."""

from __future__ import annotations

import os

from .. import layout, record
from ..errors import Failure
from .changes import Changes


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
