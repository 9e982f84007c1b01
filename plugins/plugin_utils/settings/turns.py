"""The settings of taking nodes out of service, for upgrades and for `maintain`."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any

from . import kinds
from .declaration import setting
from .kinds import kind


@kind("number or percentage")
def batch(value: Any) -> str:
    found = re.fullmatch(r"([0-9]{1,6}) ?(%?)", kinds.text.parse(value).strip())
    if not found or not int(found[1]) or (found[2] and int(found[1]) > 100):
        raise ValueError("Give a whole number from 1 up, or a percentage from 1% to 100%.")
    return f"{int(found[1])}{found[2]}"


@kind("auto | always | never")
def reboot(value: Any) -> str:
    # YAML reads yes and no as booleans.
    word = kinds.text.parse(value).strip().lower()
    word = {"true": "always", "yes": "always", "false": "never", "no": "never"}.get(word, word)
    return kinds.choice("auto", "always", "never").parse(word)


@dataclass(frozen=True)
class TurnSettings:
    """Upgrades and maintenance"""

    kube_upgrade_batch: str = setting(
        batch,
        "20%",
        "How many workers have their kubelet or containerd replaced at once, after a first one alone. "
        "A percentage is of all workers, rounded down, and at least one.",
    )
    kube_drain_timeout: int = setting(
        kinds.duration,
        "6m",
        "How long the pods of a node have to leave it. After that the node is uncordoned and the run stops.",
        per_host=True,
        aliases=("drain_timeout",),
    )
    kube_maintenance_tasks: str | None = setting(
        kinds.local_path,
        None,
        "A file of Ansible tasks to run on each host while it is drained, by `maintain` and in a minor upgrade.",
        per_host=True,
    )
    kube_maintenance_check: str | None = setting(
        kinds.local_path,
        None,
        "A file of Ansible tasks that has to pass on each such host before it is uncordoned.",
        per_host=True,
    )
    kube_maintenance_reboot: str = setting(
        reboot, "auto", "When `maintain` reboots a host. `auto` is when the system asks for it.", per_host=True
    )
    kube_maintenance_reboot_timeout: int = setting(
        kinds.duration, "15m", "How long a host has to answer again after a reboot.", per_host=True
    )
