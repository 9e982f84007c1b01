"""This ansible-playbook process: who it is, and what the servers have told it of the hold."""

from __future__ import annotations

import functools
import getpass
import hashlib
import json
import multiprocessing
import os
import socket
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import yaml
from ansible import constants, context

from ..module_utils import files
from ..module_utils.host.history import Run
from ..module_utils.host.hold import HELD, LOST, Answer, Hold, Process

COLLECTION = Path(__file__).parents[2]
LONGEST_TEXT = 200


def claim(task_vars: Mapping[str, Any], seconds: int) -> Hold:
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
    return Hold(run, me, seconds)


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
    return {note["host"]: Note(**{**note, "answer": Answer.parsed(note["answer"])}) for note in stored}


def answers() -> dict[str, Answer]:
    return {host: note.answer for host, note in notes().items()}


def share(host: str, batch: Sequence[str], only_due: bool) -> list[str]:
    """The held servers that `host` calls on: itself and, if it is the first of its batch, those outside the batch."""
    held = [note for note in notes().values() if note.answer.state in (HELD, LOST) and (note.due or not only_due)]
    return [note.host for note in held if host == (note.host if note.host in batch else next(iter(batch), host))]


def _directory() -> Path:
    """Ansible makes its parent for this process, and removes it. Unlike a variable, every play and host sees it."""
    return Path(constants.DEFAULT_LOCAL_TMP, "keelson-hold")  # type: ignore[attr-defined]


def _user() -> str:
    try:
        return os.environ.get("SUDO_USER") or getpass.getuser()
    except (KeyError, OSError):
        return f"uid {os.getuid()}"


def _text(text: str) -> str:
    shown = "".join(character if character.isprintable() else "?" for character in text[:LONGEST_TEXT])
    return shown + ("..." if len(text) > LONGEST_TEXT else "")
