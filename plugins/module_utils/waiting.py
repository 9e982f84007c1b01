"""Waits that end, and say what they waited for and what they saw."""

from __future__ import annotations

import fcntl
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from .errors import Failure

T = TypeVar("T")
Idle = Callable[[], float]
QUIET_SECONDS = 5
_progress_file = ""


class NotYet(Failure):
    """What a probe saw in place of what it hoped for. Any other error ends the wait at once."""


class Deadline:
    """Given `idle`, the seconds since the work last made progress, it counts from then. That is asked only when due."""

    def __init__(self, seconds: float, idle: Idle | None = None) -> None:
        self.seconds, self._idle, self._began = seconds, idle, time.monotonic()
        self._allowed = seconds

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._began

    @property
    def left(self) -> float:
        if self._idle and self.seconds and self.elapsed >= self._allowed:
            rest = self.seconds - self._idle()
            self._allowed = self.elapsed + rest if rest > 0 else self._allowed
        return max(self._allowed - self.elapsed, 0)

    def __str__(self) -> str:
        return f"{self._allowed:.0f} s"


def wait_for(what: str, probe: Callable[[], T], timeout: float, interval: float = 0.25, idle: Idle | None = None) -> T:
    """Call `probe` until it stops raising NotYet, and return its result."""
    deadline = Deadline(timeout, idle)
    with news() as tell:
        while True:
            try:
                return probe()
            except NotYet as seen:
                if not deadline.left:
                    raise Failure(f"Waited {deadline} for {what}. Last seen: {seen}") from None
                tell(f"Waiting up to {deadline} for {what}. Last seen: {seen}")
            time.sleep(interval)


@contextmanager
def news() -> Iterator[Callable[[str], None]]:
    """Yields the way to tell the controller how long work is going. Short work says nothing."""
    began, told = time.monotonic(), 0.0

    def tell(text: str) -> None:
        nonlocal told
        if _progress_file and (now := time.monotonic()) >= max(began + QUIET_SECONDS, told + 1):
            told = now
            _publish(text)

    try:
        yield tell
    finally:
        if told:
            with suppress(OSError):
                os.unlink(_progress_file)


def publish_in(path: str) -> None:
    """A module can say nothing before it ends. So a long wait keeps its news in a file, which the controller reads."""
    global _progress_file
    _progress_file = path


@contextmanager
def file_lock(path: str | Path, what: str, timeout: float) -> Iterator[None]:
    """`what` is that which another holder has to do first."""
    with open(path, "w") as stream:

        def take() -> None:
            try:
                fcntl.flock(stream, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise NotYet(f"a process holds {path}") from None

        wait_for(what, take, timeout, 0.05)
        yield


def _publish(news: str) -> None:
    with suppress(OSError), open(os.open(_progress_file, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w") as stream:
        # The controller reads it as the user that it logs in as.
        os.fchown(stream.fileno(), int(os.environ.get("SUDO_UID", -1)), -1)
        stream.write(news)
