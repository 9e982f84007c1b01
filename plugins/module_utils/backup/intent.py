"""A restore that has begun, as every etcd and control-plane host notes it before anything stops."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ..record import ClusterRecord


@dataclass(frozen=True)
class Intent:
    # With the restore's generation and token.
    record: ClusterRecord
    # The etcd host that holds the opened backup and becomes the first member.
    seed: str
    # What the operator asked for, as NAME=VALUE. Empty for the newest backup.
    request: str
    # What that turned out to be, in words.
    source: str
    # Name to address of the old servers that the operator has declared fenced.
    fenced: dict[str, str]
    # The seed fills these in once it has proved the backup.
    snapshot_sha256: str = ""
    bump: int = 0


def parsed(data: dict[str, Any]) -> Intent:
    return Intent(**{**data, "record": ClusterRecord(**data["record"])})
