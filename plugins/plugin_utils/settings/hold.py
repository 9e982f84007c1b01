"""The settings of the hold that keeps two runs apart."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from . import kinds
from .declaration import setting


@kinds.kind("duration")
def _timeout(value: Any) -> int:
    seconds = kinds.duration.parse(value)
    if not 5 <= seconds <= 86400:
        raise ValueError("Give a time from 5s to 1d.")
    return seconds


@dataclass(frozen=True)
class HoldSettings:
    kube_hold_timeout: int = setting(
        _timeout, "15m", "How long a run that has died keeps runs from other controllers off the cluster."
    )
    kube_hold_take_over: list[str] = setting(
        kinds.list_of(kinds.matching("run", r"run-[0-9a-f]{8}", "Give the ID that the refusal names.", True)),
        [],
        "IDs of dead runs whose hold to take before it expires. A refused run names them; give them with `-e`.",
    )
