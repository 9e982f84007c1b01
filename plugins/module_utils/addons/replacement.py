"""Objects that a webhook refuses beside those that they replace, such as two pools with one range."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from ..apply import sets
from ..apply.converge import Outcome, Request, converge
from ..apply.kubectl import Kubectl, Refused
from ..apply.objects import Object, by_key, key, kind_of, reference_to
from ..apply.sources import Sourced
from ..errors import Failure
from ..waiting import wait_for


def replace_set(kubectl: Kubectl, request: Request, found: Sequence[Sourced], check: bool) -> Outcome:
    """Delete what is dropped only when all else is known to be sound, and put it back if that was not enough."""
    records, _ = kubectl.fetch([sets.record(str(request.set_name))])
    wanted = by_key(item for _, item in found)
    listed = [item for record in records.values() for item in sets.members(record) if key(item) not in wanted]
    dropped = [item for item in kubectl.fetch(listed)[0].values() if sets.set_of(item) == request.set_name]
    if not dropped:
        return converge(kubectl, request, check, found)
    kinds = {kind_of(item) for item in dropped}
    rivals = [
        item
        for _, item in found
        if kind_of(item) in kinds and wait_for("a webhook", partial(_is_denied, kubectl, item), request.timeout)
    ]
    rest = [each for each in found if each[1] not in rivals]
    foreseen = converge(kubectl, replace(request, prune=False), check=True, found=rest)
    removed = [f"removed {key(item)}" for item in dropped]
    if check:
        live, _ = kubectl.fetch([reference_to(item) for item in rivals])
        coming = [f"{'updated' if key(item) in live else 'created'} {key(item)}" for item in rivals]
        return replace(foreseen, changed=True, changes=[*removed, *coming, *foreseen.changes])
    kubectl.delete(dropped)
    try:
        outcome = converge(kubectl, request, found=found)
    except Failure as error:
        try:
            converge(kubectl, replace(request, definitions=dropped, prune=False))
        except Failure as second:
            raise Failure(f"{error}\nWhat it was to replace is gone, and could not be rolled back: {second}") from None
        raise Failure(f"{error}\nRolled back: {', '.join(str(key(item)) for item in dropped)}.") from None
    return replace(outcome, changed=True, changes=[*removed, *outcome.changes])


def _is_denied(kubectl: Kubectl, item: Object) -> bool:
    """A webhook is asked last, so the server itself has nothing against an object that a webhook denies."""
    try:
        kubectl.apply([item], dry_run=True)
    except Refused as error:
        return "denied the request" in str(error)
    return False
