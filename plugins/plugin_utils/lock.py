"""This run's side of the lock: who it is, what the servers have told it, and whether it may go on."""

from __future__ import annotations

import functools
import getpass
import hashlib
import json
import multiprocessing
import os
import socket
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import yaml
from ansible import constants, context

from ..module_utils import files
from ..module_utils.decoder import decode
from ..module_utils.errors import Failure
from ..module_utils.host.history import Run
from ..module_utils.host.lock import HELD, LOST, REFUSED, Answer, Lock, Process, when
from .problems import Problems, listed

COLLECTION = Path(__file__).parents[2]
LONGEST_TEXT = 200
Answers = Mapping[str, Answer]


def claim(task_vars: Mapping[str, Any], seconds: int) -> Lock:
    """Called in a task, which runs in a child of ansible-playbook."""
    parent = multiprocessing.parent_process()
    me = process(parent.pid if parent and parent.pid else os.getpid())
    run = Run(
        id="run-" + hashlib.sha256(f"{me} {_directory()}".encode()).hexdigest()[:8],
        who=_text(f"{_user()}@{socket.gethostname()}"),
        playbook=_text(" ".join(context.CLIARGS.get("args", ()))),
        release=release(),
        limit=_text(task_vars.get("ansible_limit") or ""),
        tags=_text(",".join(sorted(set(task_vars["ansible_run_tags"]) - {"all"}))),
        skip_tags=_text(",".join(sorted(task_vars["ansible_skip_tags"]))),
    )
    return Lock(run, me, seconds)


@functools.cache
def release(collection: Path = COLLECTION) -> str:
    """An installed collection has a manifest in place of galaxy.yml."""
    if (collection / "galaxy.yml").exists():
        return str(yaml.safe_load((collection / "galaxy.yml").read_bytes())["version"])
    return str(json.loads((collection / "MANIFEST.json").read_bytes())["collection_info"]["version"])


def process(pid: int) -> Process:
    """Without /proc, as on macOS, the controller's name and the process ID have to do."""
    controller, start = socket.gethostname(), ""
    with suppress(OSError):
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        controller = f"{boot} {os.readlink('/proc/self/ns/pid')}"
        state, *fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].decode().split()
        start = "ended" if state == "Z" else fields[18]
    return Process(controller, pid, start)


def is_dead(other: Process) -> bool:
    """Only if that is certain."""
    now = process(other.pid)
    if now.controller != other.controller:
        return False
    try:
        os.kill(other.pid, 0)
    except ProcessLookupError:
        return True
    except PermissionError:
        pass
    return now.start not in ("", other.start)


@dataclass(frozen=True)
class Note:
    """A server's latest answer."""

    host: str
    answer: Answer
    seconds: int
    asked: float

    @property
    def due(self) -> bool:
        return time.time() - self.asked >= self.seconds / 3


def remember(host: str, answer: Answer, seconds: int) -> None:
    path = _directory() / f"{hashlib.sha256(host.encode()).hexdigest()}.json"
    files.write(path, json.dumps(asdict(Note(host, answer, seconds, time.time()))).encode(), 0o600)


def notes() -> dict[str, Note]:
    stored = sorted((json.loads(path.read_bytes()) for path in _directory().glob("*.json")), key=lambda n: n["host"])
    return {note["host"]: decode(Note, note) for note in stored}


def answers() -> dict[str, Answer]:
    return {host: note.answer for host, note in notes().items()}


def held(only_due: bool) -> list[str]:
    return [note.host for note in notes().values() if note.answer.state in (HELD, LOST) and (note.due or not only_due)]


def _directory() -> Path:
    """Ansible makes its parent for this process, and removes it. Unlike a variable, every play and host sees it."""
    return Path(constants.DEFAULT_LOCAL_TMP, "keelson-lock")  # type: ignore[attr-defined]


def _user() -> str:
    try:
        return os.environ.get("SUDO_USER") or getpass.getuser()
    except (KeyError, OSError):
        return f"uid {os.getuid()}"


def _text(text: str) -> str:
    shown = "".join(character if character.isprintable() else "?" for character in text[:LONGEST_TEXT])
    return shown + ("..." if len(text) > LONGEST_TEXT else "")


def stop_if_locked(answers: Answers) -> None:
    """Every server that answers has to agree, and no majority has to answer: a disaster may have left only one."""
    refusing = {name: answer.other for name, answer in answers.items() if answer.state == REFUSED and answer.other}
    holders = _holders(answers) if refusing else {}
    problems = Problems()
    for name, found in refusing.items():
        lock = holders[found.run.id]
        problems.refuse(
            f"The cluster is locked by {lock}. Unless that run renews it, the lock expires at {when(lock.expires)}. "
            f"Wait and run again or, if that run is dead, add -e kube_hold_take_over={','.join(holders)}.",
            name,
        )
    problems.stop_if_any()


def stop_if_lost(answers: Answers) -> None:
    """Fewer than half may be lost: the run that has those is refused by the others."""
    lost = {name: answer for name, answer in answers.items() if answer.state == LOST}
    if lost and len(lost) >= sum(answer.state == HELD for answer in answers.values()):
        runs = [run for answer in lost.values() if (run := answer.other.run if answer.other else answer.last)]
        successor = f" to {runs[0].who} with {runs[0].playbook}" if runs else ""
        raise Failure(
            f"This run has lost its lock on {listed(lost)}{successor}, and stops here because its plan is out of "
            "date. Run it again when the other has ended."
        )


def in_words(answers: Answers) -> list[str]:
    if holders := _holders(answers):
        return [f"A run has locked the cluster, and may be changing it: {lock}." for lock in holders.values()]
    runs = [answer.last for answer in answers.values() if answer.last]
    if not runs:
        return []
    # A server that was away at the end of a run knows only its start.
    latest = max(runs, key=lambda run: run.started)
    return [_last_run(max((run for run in runs if run.id == latest.id), key=lambda run: run.finished))]


def _holders(answers: Answers) -> dict[str, Lock]:
    others = sorted((answer.other for answer in answers.values() if answer.other), key=lambda lock: lock.expires)
    return {lock.run.id: lock for lock in others}


def _last_run(run: Run) -> str:
    options = {"--limit": run.limit, "--tags": run.tags, "--skip-tags": run.skip_tags}
    command = " ".join([run.playbook, *(f"{option} {value}" for option, value in options.items() if value)])
    end = f"took {run.ended - run.started} s" if run.finished and run.ended else "not finished"
    return f"Last run: {command}, by {run.who} with release {run.release}, {when(run.started)}, {end}."
