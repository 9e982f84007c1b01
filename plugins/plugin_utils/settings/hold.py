"""The settings of the hold that keeps two runs apart."""

from __future__ import annotations

from dataclasses import dataclass

from . import kinds
from .declaration import setting


@dataclass(frozen=True)
class HoldSettings:
    kube_hold_timeout: int = setting(
        kinds.duration_between("5s", "1d"),
        "15m",
        "How long a run that has died keeps runs from other controllers off the cluster.",
    )
    kube_hold_take_over: list[str] = setting(
        kinds.list_of(kinds.matching("run", r"run-[0-9a-f]{8}", "Give the ID that the refusal names.", True)),
        [],
        "IDs of dead runs whose hold to take before it expires. A refused run names them; give them with `-e`.",
    )
