"""Named sets. An object belongs to one if the set's record lists it and the object itself names the set."""

from __future__ import annotations

import json
from collections.abc import Iterable

from ..errors import Failure
from .kubectl import Kubectl
from .objects import SET, Object, by_key, dig, key, reference

MARK = SET
RECORDS_NAMESPACE = "kube-system"


def known_sets(kubectl: Kubectl) -> set[str]:
    records = kubectl.query("configmaps", f"--namespace={RECORDS_NAMESPACE}", f"--selector={MARK}")
    return {each["metadata"]["labels"][MARK] for each in records}


def set_of(item: Object | None) -> str | None:
    return str(dig(item, "metadata", "annotations", MARK) or "") or None


def record(name: str, items: Iterable[Object] = ()) -> Object:
    rows = (json.dumps([item["apiVersion"], *each[1:]]) for each, item in sorted(by_key(items).items()))
    config_map = reference("v1", "ConfigMap", RECORDS_NAMESPACE, f"keelson-set-{name}")
    config_map["metadata"]["labels"] = {MARK: name}
    return {**config_map, "data": {"members": "\n".join(rows)}}


def members(stored: Object | None) -> list[Object]:
    try:
        return [reference(*json.loads(row)) for row in (dig(stored, "data", "members") or "").splitlines()]
    except (ValueError, TypeError):
        raise Failure(f"{key(stored or {})} is damaged. Delete it, and apply the set again.") from None
