"""This host's part of the hold that keeps a second run off the cluster. docs/runs.md gives the format."""

from __future__ import annotations

import fcntl
import json
import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from .. import files, layout, record
from ..errors import Failure
from ..waiting import NotYet, wait_for
from . import history
from .history import Run

# In memory, so that a full disk can be held and a blank host keeps no trace. A member's copy outlives a reboot.
PATH = f"{layout.RUNTIME}/hold.json"
COPY = f"{layout.STATE}/hold.json"
HELD, FREE, REFUSED, LOST = "held", "free", "refused", "lost"
TIMER_PATIENCE = 3600


@dataclass(frozen=True)
class Process:
    """Enough for a later run on the same controller to tell whether it still lives."""

    controller: str
    pid: int
    start: str


@dataclass(frozen=True)
class Hold:
    run: Run
    process: Process
    seconds: int
    expires: int = 0

    @staticmethod
    def parsed(data: dict[str, Any]) -> Hold:
        return Hold(Run(**data["run"]), Process(**data["process"]), int(data["seconds"]), int(data["expires"]))

    def __str__(self) -> str:
        return f"{self.run.who} with {self.run.playbook}, since {when(self.run.started)}"


@dataclass(frozen=True)
class Answer:
    state: str
    # Another run's hold, if it has not expired.
    other: Hold | None = None
    # The latest other run in the history.
    last: Run | None = None
    cautions: list[str] = field(default_factory=list)

    @staticmethod
    def parsed(data: dict[str, Any]) -> Answer:
        other, last = data["other"], data["last"]
        return Answer(data["state"], other and Hold.parsed(other), last and Run(**last), data["cautions"])


def when(moment: int) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S UTC", time.gmtime(moment))


def look(mine: Hold) -> Answer:
    found, runs = _load(), _runs()
    last = next((run for run in reversed(runs) if run.id != mine.run.id), None)
    if found and found.run.id == mine.run.id:
        return Answer(HELD, last=last)
    return Answer(FREE, found if found and found.expires > time.time() else None, last)


def take(mine: Hold, overridden: Sequence[str] = ()) -> Answer:
    with _alone():
        seen = look(mine)
        if seen.other and seen.other.run.id not in overridden:
            return replace(seen, state=REFUSED)
        return Answer(HELD, last=seen.last, cautions=_keep(mine))


def renew(mine: Hold) -> Answer:
    """A hold that has expired is still good if no other run came. If one came, even one that has gone, it is lost."""
    with _alone():
        seen, ids = look(mine), [run.id for run in _runs()]
        if seen.state != HELD and (_load() or mine.run.id in ids[:-1]):
            return replace(seen, state=LOST)
        return Answer(HELD, last=seen.last, cautions=_keep(mine))


def release(mine: Hold, refused: bool = False) -> Answer:
    """A run that was refused has changed nothing, and leaves no line in the history."""
    if not os.path.isdir(layout.RUNTIME) and not _member():
        return Answer(FREE)
    with _alone():
        run = _as_known(mine.run)
        if look(mine).state == HELD:
            for path in (COPY, PATH):
                Path(path).unlink(missing_ok=True)
        if refused and run.ended is None:
            return Answer(FREE, cautions=_on_disk(lambda: history.strike(run.id)))
        run = replace(run, ended=run.ended if refused else int(time.time()), finished=True)
        return Answer(FREE, cautions=_on_disk(lambda: history.note(run)))


def current() -> Hold | None:
    found = _load()
    return found if found and found.expires > time.time() else None


def await_free(tell: Callable[[str], None], seconds: float = TIMER_PATIENCE) -> None:
    """For timers that only read. They go on after `seconds`, as a long run must not leave a cluster without backups."""
    told = set()

    def free() -> None:
        if found := current():
            if found.run.id not in told:
                told.add(found.run.id)
                tell(f"Waiting, because the cluster is held by {found}.")
            raise NotYet(f"it is held by {found}")

    try:
        wait_for("the cluster to be free", free, seconds, 1)
    except Failure as error:
        tell(f"Going on regardless. {error}")


def _keep(mine: Hold) -> list[str]:
    run = replace(_as_known(mine.run), finished=False)
    stored = asdict(replace(mine, run=run, expires=int(time.time()) + mine.seconds))
    record.store(PATH, stored)
    return _on_disk(lambda: record.store(COPY, stored)) + _on_disk(lambda: history.note(run))


def _as_known(run: Run) -> Run:
    """With the start that this host has already noted for it."""
    found = _load()
    known = [*_runs(), *([found.run] if found else [])]
    return next((each for each in known if each.id == run.id), replace(run, started=int(time.time())))


def _load() -> Hold | None:
    """A damaged hold is none: it has no expiry, and would keep everyone out for good."""
    for path in (PATH, COPY):
        with suppress(FileNotFoundError, ValueError, KeyError, TypeError):
            stored = json.loads(Path(path).read_bytes())
            if stored["format"] == record.FORMAT:
                return Hold.parsed(stored)
            if stored["expires"] > time.time():
                raise Failure(f"A run of a newer release of keelson.k8s holds the cluster: see {path}.")
    return None


def _runs() -> list[Run]:
    try:
        return history.load()
    except (Failure, OSError):
        return []


def _member() -> bool:
    return os.path.exists(layout.CLUSTER_RECORD)


def _on_disk(write: Callable[[], None]) -> list[str]:
    """Neither a full disk nor a damaged history may keep out the run that comes to mend things."""
    try:
        if _member():
            write()
    except (Failure, OSError) as error:
        return [f"This run could not be noted on disk: {error}"]
    return []


@contextmanager
def _alone() -> Iterator[None]:
    """Not the lock of lock.py: a second run is to be told at once, not when the first has finished a long step."""
    files.make_directory(layout.RUNTIME)
    with open(f"{PATH}.lock", "w") as stream:

        def lock() -> None:
            try:
                fcntl.flock(stream, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise NotYet(f"a process holds {stream.name}") from None

        wait_for("another run to finish writing the hold", lock, 20, 0.02)
        yield
