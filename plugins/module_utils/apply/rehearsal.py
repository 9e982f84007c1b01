"""Let the API server say what applying would do, before anything is applied."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

from ..errors import Failure
from .applier import Applier
from .changes import differs
from .kubectl import Refused
from .objects import CRD, DEPENDENT, NAMESPACE, Key, Object, defined_kind, dig, is_custom, key, kind_of, stage

MISSING_NAMESPACE = re.compile(r'namespaces "([^"]+)" not found')


def refuse_unknown_kinds(
    items: Sequence[Object], unknown: Sequence[Object], origins: Mapping[Key, str], check: bool
) -> None:
    """In check mode a custom kind gets the benefit of the doubt: an earlier task may have been to define it."""
    coming = {
        (f"{defined_kind(crd)[0]}/{dig(version, 'name')}", defined_kind(crd)[1])
        for crd in items
        if kind_of(crd) == CRD
        for version in dig(crd, "spec", "versions") or ()
    }
    problems = [
        f"{origins[key(item)]}: the cluster knows no kind {item['kind']} in {item['apiVersion']}."
        for item in unknown
        if (item["apiVersion"], item["kind"]) not in coming and not (check and is_custom(item))
    ]
    if problems:
        raise Failure(
            " ".join(dict.fromkeys(problems)) + " Correct the kind or its apiVersion, or apply its CRD first."
        )


def rehearse(applier: Applier, items: Sequence[Object], origins: Mapping[Key, str], check: bool) -> dict[Key, Object]:
    """The objects as they would be. Left out are those that the server cannot judge until others are applied."""
    new = [item for item in items if key(item) not in applier.live]
    namespaces = {key(item).name for item in new if kind_of(item) == NAMESPACE}
    kinds = {defined_kind(item) for item in new if kind_of(item) == CRD}
    items = [item for item in items if key(item).namespace not in namespaces and kind_of(item) not in kinds]
    try:
        return applier.rehearse(items)
    except Refused as error:
        refusal, missing = error, MISSING_NAMESPACE.findall(str(error))
    if check and len(housed := [item for item in items if key(item).namespace not in missing]) < len(items):
        return rehearse(applier, housed, origins, check)
    # A custom object may need its changed CRD, and a pod its new ServiceAccount.
    independent = [item for item in items if stage(item) != DEPENDENT]
    if len(independent) < len(items):
        foreseen = rehearse(applier, independent, origins, check)
        changing = {each.kind for each, item in foreseen.items() if differs(applier.live.get(each), item)}
        if changing & {"CustomResourceDefinition", "ServiceAccount", "PriorityClass", "RuntimeClass"}:
            return foreseen
    raise blame(applier, items, refusal, origins)


def refuse_to_empty(items: Sequence[Object], live: Mapping[Key, Object], foreseen: Mapping[Key, Object]) -> None:
    """Who gives only metadata for an object that has more is after a label, and not after losing the rest."""
    for item in (item for item in items if item.keys() <= {"apiVersion", "kind", "metadata"}):
        before, after = live.get(key(item), {}), foreseen.get(key(item))
        if after and (lost := [field for field in before if before[field] and not after.get(field)]):
            raise Failure(
                f"Only the metadata of {key(item)} is given, so applying it would remove its {' and '.join(lost)}. "
                f"To change some fields and leave the rest, use state=patched. To empty it, give {lost[0]} as empty."
            )


def blame(applier: Applier, items: Sequence[Object], refusal: Refused, origins: Mapping[Key, str]) -> Failure:
    """kubectl does not always say which object was refused, so halve the batch until one is left."""
    if len(items) == 1:
        return Failure(f"{origins[key(items[0])]}: {key(items[0])} was refused: {refusal}")
    for half in (items[: len(items) // 2], items[len(items) // 2 :]):
        try:
            applier.rehearse(half)
        except Refused as error:
            return blame(applier, half, error, origins)
    return refusal
