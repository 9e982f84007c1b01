"""Field managers. The API server removes a field that its only manager no longer applies."""

from __future__ import annotations

from ..addons.order import BUILT_IN, OPERATORS
from . import sets
from .kubectl import FIELD_MANAGER, Kubectl, Refused
from .objects import Object, dig, key, reference_to

LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


def manager_of(set_name: str | None) -> str:
    """Each set of `cluster.yml` has its own, so that nobody else's apply can remove its fields."""
    return f"{FIELD_MANAGER}-{set_name}" if (set_name or "").startswith((BUILT_IN, OPERATORS)) else FIELD_MANAGER


def fields_of(item: Object | None, manager: str) -> Object:
    """Those that `manager` has applied."""
    position = _position(item, manager, "Apply")
    return {} if position is None else _entries(item)[position].get("fieldsV1") or {}


def holds_mark(item: Object | None, manager: str) -> bool:
    return _has_annotation(fields_of(item, manager), sets.MARK)


def is_applied_by_client(item: Object | None) -> bool:
    """kubectl hands such an object's fields to whoever applies it server-side, but its dry run does not show that."""
    updates = (entry for entry in _entries(item) if entry.get("operation") == "Update")
    return any(_has_annotation(entry.get("fieldsV1"), LAST_APPLIED) for entry in updates)


def heir(item: Object | None) -> str | None:
    """The manager that is due the fields of a set's member, if a release up to 0.4 applied it under the shared name."""
    manager = manager_of(sets.set_of(item))
    return manager if holds_mark(item, FIELD_MANAGER) and not fields_of(item, manager) else None


def hand_over(kubectl: Kubectl, item: Object) -> None:
    """Give the fields to their heir. No value changes."""
    _amend(kubectl, item, FIELD_MANAGER, "Apply", heir(item))


def inherit(kubectl: Kubectl, item: Object, manager: str, successor: str) -> None:
    """As if `successor` had applied what `manager` has written, so that its apply removes what it lacks."""
    if not fields_of(item, successor):
        _amend(kubectl, item, manager, "Update", successor)


def forget(kubectl: Kubectl, item: Object, manager: str) -> None:
    """Leave what `manager` has patched without an owner."""
    _amend(kubectl, item, manager, "Update", None)


def _amend(kubectl: Kubectl, item: Object, manager: str, operation: str, successor: str | None) -> None:
    if (position := _position(item, manager, operation)) is None:
        return
    path = f"/metadata/managedFields/{position}"
    # Not by resourceVersion, which every change of the status would spoil.
    patch: list[Object] = [
        {"op": "test", "path": f"{path}/manager", "value": manager},
        {"op": "test", "path": f"{path}/operation", "value": operation},
    ]
    heirs = {"manager": successor, "operation": "Apply"}
    replacing = [{"op": "replace", "path": f"{path}/{name}", "value": value} for name, value in heirs.items()]
    patch += replacing if successor else [{"op": "remove", "path": path}]
    try:
        kubectl.patch(item, patch)
    except Refused:
        now = kubectl.fetch([reference_to(item)])[0].get(key(item))
        if _position(now, manager, operation) == position:
            raise
        if now:
            _amend(kubectl, now, manager, operation, successor)


def _entries(item: Object | None) -> list[Object]:
    return dig(item, "metadata", "managedFields") or []


def _position(item: Object | None, manager: str, operation: str) -> int | None:
    owners = [(entry.get("manager"), entry.get("operation"), entry.get("subresource")) for entry in _entries(item)]
    return owners.index((manager, operation, None)) if (manager, operation, None) in owners else None


def _has_annotation(fields: Object | None, name: str) -> bool:
    return dig(fields, "f:metadata", "f:annotations", f"f:{name}") is not None
