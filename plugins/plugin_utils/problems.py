"""What is wrong with an inventory or its hosts, gathered so that one error can say it all."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from ..module_utils.errors import Failure

MOST_HOSTS_NAMED = 8
# By sentence and the setting that it is about, the hosts.
Said = dict[tuple[str, str], list[str]]


def listed(names: Iterable[str]) -> str:
    ordered = list(dict.fromkeys(names))
    rest = len(ordered) - MOST_HOSTS_NAMED
    return ", ".join(ordered[:MOST_HOSTS_NAMED]) + (f" and {rest} more" if rest > 0 else "")


class Problems:
    """The same sentence about several hosts is said once."""

    def __init__(self) -> None:
        self._errors: Said = {}
        self._warnings: Said = {}

    def refuse(self, sentence: str, *hosts: str, setting: str = "") -> None:
        """With its `setting`, a playbook that does not use that can excuse the error."""
        self._errors.setdefault((sentence, setting), []).extend(hosts)

    def warn(self, sentence: str, *hosts: str) -> None:
        self._warnings.setdefault((sentence, ""), []).extend(hosts)

    def excusing(self, is_unused: Callable[[str], bool], warning: str = "") -> Problems:
        """A copy without the errors about unused settings. Given a `warning`, that is said with each."""
        kept = Problems()
        kept._warnings = {key: list(hosts) for key, hosts in self._warnings.items()}
        for (sentence, setting), hosts in self._errors.items():
            if not (setting and is_unused(setting)):
                kept.refuse(sentence, *hosts, setting=setting)
            elif warning:
                kept.warn(f"{warning}: {sentence}", *hosts)
        return kept

    @property
    def errors(self) -> list[str]:
        return _lines(self._errors)

    @property
    def warnings(self) -> list[str]:
        return _lines(self._warnings)

    def stop_if_any(self) -> None:
        if self._errors:
            raise Failure("Nothing was changed, because:\n" + "\n".join(f"- {line}" for line in self.errors))


def _lines(said: Said) -> list[str]:
    return [f"{listed(hosts)}: {sentence}" if hosts else sentence for (sentence, _setting), hosts in said.items()]
