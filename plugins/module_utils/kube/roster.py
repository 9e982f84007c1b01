"""The inventory's record of nodes, kept in the cluster for the timer that approves their requests."""

from __future__ import annotations

from collections.abc import Collection, Mapping

from ..host.changes import Changes
from . import notes
from .api import Api

NOTE = "keelson-nodes"


def addresses(api: Api) -> dict[str, str]:
    """By node name. An address is empty until a run has read the host."""
    return dict(notes.load(api, NOTE))


def update(api: Api, listed: Mapping[str, str], changes: Changes) -> None:
    known = addresses(api)
    wanted = {name: address or known.get(name, "") for name, address in listed.items()}
    if wanted != known and changes.make("record the inventory's nodes"):
        notes.save(api, NOTE, wanted)


def strike(api: Api, names: Collection[str], changes: Changes) -> None:
    update(api, {name: address for name, address in addresses(api).items() if name not in names}, changes)
