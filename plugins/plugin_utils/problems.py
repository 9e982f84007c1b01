"""What is wrong with an inventory or its hosts, gathered so that one error can say it all."""

from __future__ import annotations

from collections.abc import Iterable

from ..module_utils.errors import Failure

MOST_HOSTS_NAMED = 8


def listed(names: Iterable[str]) -> str:
    ordered = list(dict.fromkeys(names))
    rest = len(ordered) - MOST_HOSTS_NAMED
    return ", ".join(ordered[:MOST_HOSTS_NAMED]) + (f" and {rest} more" if rest > 0 else "")


class Problems:
    """The same sentence about several hosts is said once."""

    def __init__(self) -> None:
        self._errors: dict[str, list[str]] = {}
        self._warnings: dict[str, list[str]] = {}

    def refuse(self, sentence: str, *hosts: str) -> None:
        self._errors.setdefault(sentence, []).extend(hosts)

    def warn(self, sentence: str, *hosts: str) -> None:
        self._warnings.setdefault(sentence, []).extend(hosts)

    @property
    def errors(self) -> list[str]:
        return _lines(self._errors)

    @property
    def warnings(self) -> list[str]:
        return _lines(self._warnings)

    def stop_if_any(self) -> None:
        if self._errors:
            raise Failure("Nothing was changed, because:\n" + "\n".join(f"- {line}" for line in self.errors))


def _lines(said: dict[str, list[str]]) -> list[str]:
    return [f"{listed(hosts)}: {sentence}" if hosts else sentence for sentence, hosts in said.items()]
