"""What a module has done or, in check mode, would do."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from .. import files, layout
from ..waiting import file_lock

PATIENCE = 900


@dataclass
class Changes:
    check: bool
    done: list[str] = field(default_factory=list)
    diffs: list[dict[str, str]] = field(default_factory=list)

    def make(self, sentence: str) -> bool:
        """Note a change, and say whether to carry it out."""
        self.done.append(sentence)
        return not self.check

    def result(self) -> dict[str, Any]:
        told = {"prepared": "\n".join(self.done)}
        return {"changed": bool(self.done), "changes": self.done, "diff": [*self.diffs, told] if self.done else []}


@contextmanager
def one_at_a_time(unless: bool = False) -> Iterator[None]:
    """A module lives on when its playbook is killed, and the next run waits for it."""
    if unless:
        yield
        return
    files.make_directory(layout.RUNTIME)
    with file_lock(layout.LOCK, "another run to finish its step on this host", PATIENCE):
        yield
