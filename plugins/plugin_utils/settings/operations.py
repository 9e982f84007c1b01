"""The settings of how a run goes about its work: the lock, maintenance and upgrades."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any

from . import kinds
from .declaration import setting
from .kinds import boolean, kind


@dataclass(frozen=True)
class LockSettings:
    kube_hold_timeout: int = setting(
        kinds.duration_between("5s", "1d"),
        "15m",
        "How long a run that has died keeps runs from other controllers off the cluster.",
    )
    kube_hold_take_over: list[str] = setting(
        kinds.list_of(kinds.matching("run", r"run-[0-9a-f]{8}", "Give the ID that the refusal names.", True)),
        [],
        "IDs of dead runs whose lock to take before it expires. A refused run names them; give them with `-e`.",
    )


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
class MaintenanceSettings:
    """Upgrades and maintenance"""

    kube_upgrade_batch: str = setting(
        batch,
        "20%",
        "How many workers have their kubelet or containerd restarted at once, after a first one alone. "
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
        kinds.source_path,
        None,
        "A file of Ansible tasks to run on each host while it is drained, by `maintain` and in a minor upgrade.",
        per_host=True,
    )
    kube_maintenance_check: str | None = setting(
        kinds.source_path,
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


@dataclass(frozen=True)
class UpgradeSettings:
    kube_allow_downgrade: bool = setting(
        boolean, False, "Let this run lower a version. Kubernetes and etcd still keep their minor. Pass it with `-e`."
    )
    kube_upgrade_rehearsal: bool = setting(
        boolean, True, "Try a new minor on a scratch copy of the cluster first. Pass `false` with `-e` to go without."
    )
    kube_migrate_storage: bool = setting(
        boolean, False, "Rewrite every stored object in this run, as a minor upgrade does. Pass it with `-e`."
    )
