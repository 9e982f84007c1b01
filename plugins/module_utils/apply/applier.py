"""A server-side apply, with what it needs to do as people expect and to be foreseen by a dry run."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from . import ownership
from .changes import differs
from .kubectl import FIELD_MANAGER, Kubectl, Refused
from .objects import Key, Object, dig, key, kind_of

# The field, and the type in it that forbids `rollingUpdate`. The server fills that in, so no apply ever removes it.
STRATEGIES = {("apps", "Deployment"): ("strategy", "Recreate"), ("apps", "StatefulSet"): ("updateStrategy", "OnDelete")}
# A manager that is left with no fields.
PASSER_BY = f"{FIELD_MANAGER}-interim"


@dataclass(frozen=True, repr=False)
class Applier:
    kubectl: Kubectl
    manager: str
    live: Mapping[Key, Object]

    def rehearse(self, items: Sequence[Object]) -> dict[Key, Object]:
        """The objects as they would be."""
        batches: dict[str, list[Object]] = {}
        switches = {key(item): switch for item in items if (switch := self._switch(item))}
        for item in items:
            rolling = {field: {"type": "RollingUpdate"} for field in switches.get(key(item), ())}
            batches.setdefault(self._stand_in(item), []).append(_with_spec(item, rolling))
        foreseen: dict[Key, Object] = {}
        for manager, batch in batches.items():
            foreseen.update(self.kubectl.apply(batch, dry_run=True, manager=manager))
            for item in (item for item in batch if ownership.is_applied_by_client(self.live.get(key(item)))):
                foreseen[key(item)] = self._taken_over(item, foreseen[key(item)])
        return {each: _with_spec(item, switches.get(each, {})) for each, item in foreseen.items()}

    def is_due(self, each: Key, foreseen: Object) -> bool:
        """Also if only the owners of its fields would change, as they decide what a later apply removes."""
        before = self.live.get(each)
        if differs(before, foreseen) or ownership.heir(before) or ownership.is_applied_by_client(before):
            return True
        return ownership.fields_of(before, self.manager) != ownership.fields_of(foreseen, self.manager)

    def apply(self, items: Sequence[Object]) -> dict[Key, Object]:
        for item in items:
            if ownership.heir(self.live.get(key(item))):
                ownership.hand_over(self.kubectl, self.live[key(item)])
            if self._switch(item):
                patched = self.kubectl.patch(item, {"spec": end_of_rolling(item)}, manager=PASSER_BY)
                ownership.forget(self.kubectl, patched, PASSER_BY)
        return self.kubectl.apply(items, manager=self.manager)

    def _switch(self, item: Object) -> Object:
        """The part of the spec that ends rolling updates, if the live object has them."""
        return {
            field: item["spec"][field]
            for field in end_of_rolling(item)
            if dig(self.live.get(key(item)), "spec", field, "rollingUpdate") is not None
        }

    def _stand_in(self, item: Object) -> str:
        """The manager that has now what ours will have once the fields are handed over."""
        heir = ownership.heir(self.live.get(key(item)))
        if heir == self.manager:
            return FIELD_MANAGER
        return PASSER_BY if heir and self.manager == FIELD_MANAGER else self.manager

    def _taken_over(self, item: Object, merged: Object) -> Object:
        """A client-side apply drops the same fields as the takeover will."""
        with suppress(Refused):
            merged = self.kubectl.rehearse_client_side(item)
        annotations = merged["metadata"].pop("annotations", {})
        annotations.pop(ownership.LAST_APPLIED, None)
        if annotations := {**annotations, **(item["metadata"].get("annotations") or {})}:
            merged["metadata"]["annotations"] = annotations
        return merged


def end_of_rolling(item: Object) -> Object:
    """A merge patch of the spec, if the manifest has a strategy that forbids `rollingUpdate`."""
    field, kind = STRATEGIES.get(kind_of(item), ("", ""))
    if dig(item, "spec", field, "type") != kind or dig(item, "spec", field, "rollingUpdate"):
        return {}
    return {field: {"type": kind, "rollingUpdate": None}}


def _with_spec(item: Object, fields: Object) -> Object:
    return {**item, "spec": {**item["spec"], **fields}} if fields else item
