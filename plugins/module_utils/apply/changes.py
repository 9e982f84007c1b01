"""Tell whether an object changed, and show how."""

from __future__ import annotations

import json
from dataclasses import dataclass

from . import secrecy
from .objects import Object, key

BOOKKEEPING = ("resourceVersion", "uid", "creationTimestamp", "generation", "managedFields")


@dataclass(frozen=True, repr=False)
class Change:
    before: Object | None
    after: Object | None

    def __str__(self) -> str:
        verb = "removed" if not self.after else "updated" if self.before else "created"
        return f"{verb} {self._name()}"

    def diff(self) -> dict[str, str]:
        """In the form that Ansible prints."""
        return {
            "before_header": self._name(),
            "after_header": self._name(),
            "before": _text(self.before, None),
            "after": _text(self.after, self.before),
        }

    def _name(self) -> str:
        return str(key(self.after or self.before or {}))


def differs(before: Object | None, after: Object) -> bool:
    return before is None or _essence(before) != _essence(after)


def _essence(item: Object) -> Object:
    """An object without what moves by itself."""
    metadata = {name: value for name, value in item["metadata"].items() if name not in BOOKKEEPING}
    return {**{name: value for name, value in item.items() if name != "status"}, "metadata": metadata}


def _text(item: Object | None, earlier: Object | None) -> str:
    if not item:
        return ""
    text = json.dumps(secrecy.masked(_essence(item), earlier), indent=2, sort_keys=True, ensure_ascii=False)
    return text + "\n"
