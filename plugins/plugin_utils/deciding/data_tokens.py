"""A member whose note of its data's token is missing or damaged. That does not make the data old."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from ...module_utils.host.observation import NOT_ENABLED, Observation
from ...module_utils.record import FORMED, ClusterRecord


def inferred(observations: Mapping[str, Observation], found: ClusterRecord | None) -> dict[str, Observation]:
    """The observations of those that hold the present data all the same, with its token."""
    if not found or found.state != FORMED:
        return {}
    present = {
        member["id"]
        for seen in observations.values()
        if seen.etcd.token == found.etcd_token
        for member in seen.etcd.members
    }
    return {
        name: replace(seen, etcd=replace(seen.etcd, token=found.etcd_token, token_is_inferred=True))
        for name, seen in observations.items()
        if seen.etcd.has_data and not seen.etcd.token and _holds_present_data(seen, found, present)
    }


def _holds_present_data(seen: Observation, found: ClusterRecord, present: set[str]) -> bool:
    if not seen.record or (seen.record.id, seen.record.etcd_token) != (found.id, found.etcd_token):
        return False
    # Members get their IDs from the token, so those of another generation share none.
    if present and seen.etcd.members:
        return not present.isdisjoint(member["id"] for member in seen.etcd.members)
    # A member that has missed a restore is stopped and disabled before its host takes the new record.
    unit = seen.parts.get("etcd")
    return unit is not None and (unit.running or NOT_ENABLED not in unit.drift)
