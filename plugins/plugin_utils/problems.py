"""What is wrong with an inventory or its hosts, gathered so that one error can say it all."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from ..module_utils.errors import Failure

MOST_HOSTS_NAMED = 8
WOULD_REFUSE = "cluster.yml would refuse this"


@dataclass(frozen=True)
class Problem:
    sentence: str
    # The setting that it is about, if any, and the hosts, unless it is the whole cluster's.
    setting: str
    hosts: tuple[str, ...]

    def __str__(self) -> str:
        return f"{listed(self.hosts)}: {self.sentence}" if self.hosts else self.sentence


def listed(names: Iterable[str]) -> str:
    ordered = list(dict.fromkeys(names))
    rest = len(ordered) - MOST_HOSTS_NAMED
    return ", ".join(ordered[:MOST_HOSTS_NAMED]) + (f" and {rest} more" if rest > 0 else "")


class Problems:
    """The same sentence about several hosts is said once."""

    def __init__(self) -> None:
        # By sentence and setting, the hosts.
        self._errors: dict[tuple[str, str], list[str]] = {}
        self._warnings: dict[tuple[str, str], list[str]] = {}
        self._declined: dict[tuple[str, str], list[str]] = {}

    def refuse(self, sentence: str, *hosts: str, setting: str = "") -> None:
        self._errors.setdefault((sentence, setting), []).extend(hosts)

    def warn(self, sentence: str, *hosts: str, setting: str = "") -> None:
        self._warnings.setdefault((sentence, setting), []).extend(hosts)

    def decline(self, sentence: str, *hosts: str, setting: str = "") -> None:
        """A wish that cannot be met. It is a warning, until an operation that would have to meet it insists."""
        self._declined.setdefault((sentence, setting), []).extend(hosts)

    def insist(self) -> None:
        self._errors.update(self._declined)
        self._declined.clear()

    def excuse(self, is_unused: Callable[[str], bool], warning: str = "") -> None:
        """Drops the errors about unused settings. Given a `warning`, that is said with each."""
        for problem in (each for each in self.refusals if each.setting and is_unused(each.setting)):
            del self._errors[problem.sentence, problem.setting]
            if warning:
                self.warn(f"{warning}: {problem.sentence}", *problem.hosts, setting=problem.setting)

    @property
    def refusals(self) -> list[Problem]:
        return [Problem(*about, tuple(hosts)) for about, hosts in self._errors.items()]

    @property
    def errors(self) -> list[str]:
        return list(map(str, self.refusals))

    @property
    def warnings(self) -> list[str]:
        declined = {
            (f"{WOULD_REFUSE}: {sentence}", about): hosts for (sentence, about), hosts in self._declined.items()
        }
        return [str(Problem(*about, tuple(hosts))) for about, hosts in {**self._warnings, **declined}.items()]

    def stop_if_any(self) -> None:
        if self._errors:
            raise Failure("Nothing was changed, because:\n" + "\n".join(f"- {line}" for line in self.errors))
