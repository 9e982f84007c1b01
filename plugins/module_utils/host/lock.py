"""This host's part of the lock that keeps a second run off the cluster. docs/stored-formats.md gives the format."""

from __future__ import annotations

import json
import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from .. import files, layout, record
from ..decoder import decode
from ..errors import Failure
from ..waiting import NotYet, file_lock, wait_for
from . import history
from .history import Run

# In memory, so that a full disk is no obstacle and a blank host keeps no trace. A member's copy outlives a reboot.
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
class Lock:
    run: Run
    process: Process
    seconds: int
    expires: int = 0

    def __str__(self) -> str:
        return f"{self.run.who} with {self.run.playbook}, since {when(self.run.started)}"


@dataclass(frozen=True)
class Answer:
    state: str
    # Another run's lock, if it has not expired.
    other: Lock | None = None
    # The latest other run in the history.
    last: Run | None = None
    cautions: list[str] = field(default_factory=list)


def when(moment: int) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S UTC", time.gmtime(moment))


def look(mine: Lock) -> Answer:
    found, runs = _load(), _runs()
    last = next((run for run in reversed(runs) if run.id != mine.run.id), None)
    if found and found.run.id == mine.run.id:
        return Answer(HELD, last=last)
    return Answer(FREE, found if found and found.expires > time.time() else None, last)


def take(mine: Lock, overridden: Sequence[str] = ()) -> Answer:
    with _alone():
        seen = look(mine)
        if seen.other and seen.other.run.id not in overridden:
            return replace(seen, state=REFUSED)
        return Answer(HELD, last=seen.last, cautions=_keep(mine))


def renew(mine: Lock) -> Answer:
    """A lock that has expired is still good if no other run came. If one came, even one that has gone, it is lost."""
    with _alone():
        seen, ids = look(mine), [run.id for run in _runs()]
        if seen.state != HELD and (_load() or mine.run.id in ids[:-1]):
            return replace(seen, state=LOST)
        return Answer(HELD, last=seen.last, cautions=_keep(mine))


def release(mine: Lock, refused: bool = False) -> Answer:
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


@contextmanager
def kept_alive() -> Iterator[None]:
    """For a step of the run that has locked this host. The controller renews the lock only between steps."""
    ours, ended = _load(), threading.Event()

    def keep(mine: Lock) -> None:
        while not ended.is_set():
            with suppress(Failure, OSError), _alone():
                found = _load()
                if found and found.run.id == mine.run.id and found.expires - time.time() < mine.seconds * 2 / 3:
                    _keep(found)
            ended.wait(mine.seconds / 6)

    keeper = threading.Thread(target=keep, args=(ours,), daemon=True)
    if ours:
        keeper.start()
    try:
        yield
    finally:
        ended.set()
        if ours:
            keeper.join()


def current() -> Lock | None:
    found = _load()
    return found if found and found.expires > time.time() else None


def await_free(tell: Callable[[str], None], seconds: float = TIMER_PATIENCE) -> None:
    """For timers that only read. They go on after `seconds`, as a long run must not leave a cluster without backups."""
    told = set()

    def free() -> None:
        if found := current():
            if found.run.id not in told:
                told.add(found.run.id)
                tell(f"Waiting, because the cluster is locked by {found}.")
            raise NotYet(f"it is locked by {found}")

    try:
        wait_for("the cluster to be free", free, seconds, 1)
    except Failure as error:
        tell(f"Going on regardless. {error}")


def _keep(mine: Lock) -> list[str]:
    run = replace(_as_known(mine.run), finished=False)
    stored = asdict(replace(mine, run=run, expires=int(time.time()) + mine.seconds))
    record.store(PATH, stored)
    return _on_disk(lambda: record.store(COPY, stored)) + _on_disk(lambda: history.note(run))


def _as_known(run: Run) -> Run:
    """With the start that this host has already noted for it."""
    found = _load()
    known = [*_runs(), *([found.run] if found else [])]
    return next((each for each in known if each.id == run.id), replace(run, started=int(time.time())))


def _load() -> Lock | None:
    """A damaged lock is none: it has no expiry, and would keep everyone out for good."""
    for path in (PATH, COPY):
        with suppress(FileNotFoundError, ValueError, KeyError, TypeError, AttributeError):
            stored = json.loads(Path(path).read_bytes())
            if stored.pop("format") == record.FORMAT:
                return decode(Lock, stored)
            if stored["expires"] > time.time():
                raise Failure(f"A run of a newer release of keelson.k8s has locked the cluster: see {path}.")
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
    """Not `one_at_a_time`: a second run is to be told at once, not when the first has finished a long step."""
    files.make_directory(layout.RUNTIME)
    with file_lock(f"{PATH}.lock", "another run to finish writing the lock", 20):
        yield
