"""One change at a time on a host. A module lives on when its playbook is killed, and the next run waits for it."""

from __future__ import annotations

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager

from .. import files, layout
from ..waiting import NotYet, wait_for

TIMEOUT = 900


@contextmanager
def held() -> Iterator[None]:
    files.make_directory(layout.RUNTIME)
    with open(layout.LOCK, "w") as stream:

        def take() -> None:
            try:
                fcntl.flock(stream, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise NotYet(f"a process holds {layout.LOCK}") from None

        wait_for("another run to finish its step on this host", take, TIMEOUT, 0.1)
        yield
