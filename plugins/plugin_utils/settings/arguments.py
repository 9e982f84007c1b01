"""The playbooks' arguments. Unlike settings, they speak of one run."""

from __future__ import annotations

import difflib
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from ...module_utils.pki import rings
from ..problems import Problems
from .declaration import setting
from .kinds import boolean, choice, list_of, text

# Words that people take for an argument, although they look nothing like it.
MISNOMERS = {
    "node": ("host", "hosts", "hostname", "limit", "nodename", "server", "target", "worker", "workers"),
    "etcd_backup": ("backup", "backup_file", "etcd_snapshot", "snapshot"),
    "etcd_restore_from_member": ("from_member", "member"),
    "adopt_step": ("adopt", "phase", "stage", "step"),
    "rotate_only": ("only",),
    "rotate_pause": ("pause",),
}
LIKENESS = 0.8
# Without one of these a playbook takes everything. By argument, what it names.
NARROWING = {"node": "a host", "rotate_only": "what to rotate"}


@dataclass(frozen=True)
class EtcdArguments:
    node: str = setting(text, "", "The one host to act on.")


@dataclass(frozen=True)
class HostArguments:
    node: list[str] = setting(list_of(text), [], "The hosts to act on.")
    confirm: str = setting(text, "", "The cluster's name.")


@dataclass(frozen=True)
class ResetArguments(HostArguments):
    skip_backup: bool = setting(boolean, False, "Make no backup first.")


@dataclass(frozen=True)
class RestoreArguments:
    confirm: str = setting(text, "", "The cluster's name.")
    etcd_backup: str = setting(text, "", "The backup to restore, or `latest`.")
    skip_backup: bool = setting(boolean, False, "Make no backup first.")
    etcd_restore_from_member: str = setting(text, "", "The surviving member to rebuild etcd from.")
    etcd_restore_fenced: list[str] = setting(list_of(text), [], "The old servers that are off or wiped.")


@dataclass(frozen=True)
class RotationArguments:
    rotate_only: list[str] = setting(list_of(choice(*rings.PLAYBOOKS)), [], "The keys to rotate.")
    rotate_pause: bool = setting(boolean, False, "Stop before the old keys are dropped.")


@dataclass(frozen=True)
class AdoptionArguments:
    adopt_step: str = setting(choice("survey", "swap", "undo", "commit"), "survey", "The step to take.")
    confirm: str = setting(text, "", "The cluster's name.")
    adopt_drop: list[str] = setting(list_of(text), [], "What may be lost, each as the survey names it.")


def refuse_empty(given: Iterable[str], problems: Problems) -> None:
    """As from a shell's variable that is not set."""
    for name in (name for name in given if name in NARROWING):
        problems.refuse(f"{name} is empty. Name {NARROWING[name]}, or leave it out.")


def refuse_near_misses(arguments: Collection[str], typed: Iterable[str], problems: Problems) -> None:
    """Without an argument a playbook does more, not less: it resets every host, or restores the newest backup."""
    for name in sorted(set(typed).difference(arguments)):
        if meant := _meant(name.lower().replace("-", "_"), arguments):
            problems.refuse(f"{name} is no argument of this playbook. Did you mean {meant}? If not, leave it out.")


def _meant(word: str, arguments: Collection[str]) -> str:
    squeezed = word.replace("_", "")
    for argument in arguments:
        misnomers = (each.replace("_", "") for each in MISNOMERS.get(argument, ()))
        if squeezed in misnomers or sorted(word) == sorted(argument):
            return argument
    return "".join(difflib.get_close_matches(word, arguments, n=1, cutoff=LIKENESS))
