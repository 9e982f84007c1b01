"""Waits that end, and say what they waited for and what they saw."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import TypeVar

from .errors import Failure

T = TypeVar("T")


class NotYet(Failure):
    """What a probe saw in place of what it hoped for. Any other error ends the wait at once."""


def wait_for(what: str, probe: Callable[[], T], timeout: float, interval: float = 0.25) -> T:
    """Call `probe` until it stops raising NotYet, and return its result."""
    deadline = time.monotonic() + timeout
    while True:
        try:
            return probe()
        except NotYet as seen:
            if time.monotonic() >= deadline:
                raise Failure(f"Waited {timeout:.0f} s for {what}. Last seen: {seen}") from None
        time.sleep(interval)
