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
QUIET_SECONDS = 5
_progress_file = ""


class NotYet(Failure):
    """What a probe saw in place of what it hoped for. Any other error ends the wait at once."""


def wait_for(what: str, probe: Callable[[], T], timeout: float, interval: float = 0.25) -> T:
    """Call `probe` until it stops raising NotYet, and return its result."""
    began, is_published = time.monotonic(), False
    try:
        while True:
            try:
                return probe()
            except NotYet as seen:
                if (waited := time.monotonic() - began) >= timeout:
                    raise Failure(f"Waited {timeout:.0f} s for {what}. Last seen: {seen}") from None
                if is_published := bool(_progress_file) and waited >= QUIET_SECONDS:
                    _publish(f"Waiting up to {timeout:.0f} s for {what}. Last seen: {seen}")
            time.sleep(interval)
    finally:
        if is_published:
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
