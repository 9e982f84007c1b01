"""Hosts whose records are missing or damaged. They are known by what they hold."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from ...module_utils import layout
from ...module_utils.host.observation import NOT_ENABLED, Observation
from ...module_utils.record import FORMED, ClusterRecord
from ..problems import Problems

# Each is the same on all hosts of a cluster that have it. The second may be the operator's, and serve others too.
AUTHORITIES = ("pki/etcd/ca.crt", "pki/ca.crt")


def inferred(
    observations: Mapping[str, Observation], found: ClusterRecord | None, problems: Problems
) -> dict[str, Observation]:
    """The observations, with what the other hosts can vouch for filled in."""
    known = {**observations, **_with_records(observations, found)}
    if unknown := [name for name, seen in known.items() if seen.record_is_lost and not seen.record]:
        problems.refuse(
            f"It holds a cluster, but its {layout.CLUSTER_RECORD} is missing or damaged, and no host that answers has "
            "both the record and the same CA. Bring one back, or take the record from the newest backup: see "
            '"Damaged files" in docs/disaster-recovery.md.',
            *unknown,
        )
    return {**known, **_with_tokens(known, found)}


def _with_records(observations: Mapping[str, Observation], found: ClusterRecord | None) -> dict[str, Observation]:
    lost = {name: seen for name, seen in observations.items() if seen.record_is_lost}
    if not (lost and found and found.state == FORMED):
        return {}
    members = [seen.keys for seen in observations.values() if seen.record and seen.record.id == found.id]
    vouched = {}
    for name, seen in lost.items():
        authority = next((each for each in AUTHORITIES if each in seen.keys), None)
        if authority and any(keys.get(authority) == seen.keys[authority] for keys in members):
            # Below any real revision, so that the record is written again and outranks none.
            record = replace(found, revision=-1)
            if found.generation and _holds_other_data(seen, found, observations):
                record = replace(record, generation=found.generation - 1, etcd_token=seen.etcd.token)
            vouched[name] = replace(seen, record=record)
    return vouched


def _holds_other_data(seen: Observation, found: ClusterRecord, observations: Mapping[str, Observation]) -> bool:
    if seen.etcd.token:
        return seen.etcd.token != found.etcd_token
    present = _present_members(observations, found)
    return bool(present and seen.etcd.members) and present.isdisjoint(member["id"] for member in seen.etcd.members)


def _present_members(observations: Mapping[str, Observation], found: ClusterRecord) -> set[str]:
    holders = (seen for seen in observations.values() if seen.etcd.token == found.etcd_token)
    return {member["id"] for seen in holders for member in seen.etcd.members}


def _with_tokens(observations: Mapping[str, Observation], found: ClusterRecord | None) -> dict[str, Observation]:
    """Of the members that have lost the note of their data's token, and hold the present data all the same."""
    if not found or found.state != FORMED:
        return {}
    present = _present_members(observations, found)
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
