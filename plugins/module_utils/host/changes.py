"""What a module has done or, in check mode, would do."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from typing import Any

from . import lock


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
def changing(check: bool) -> Iterator[Changes]:
    with nullcontext() if check else lock.held():
        yield Changes(check)
