"""Give a release's objects back what its manifest says.

Not by an upgrade, which would need the chart, run its hooks and draw its random passwords again, and which in Helm 3
does not look at custom objects.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from ..apply import edits, secrecy, sets
from ..apply.kubectl import Kubectl, Refused, WebhookDown, encode
from ..apply.objects import Key, Object, annotate, dig, key, reference_to
from ..errors import Failure

# Under Helm's name, so that its next upgrade owns the fields and may drop them.
MANAGER = "helm"
BOOKKEEPING = ("resourceVersion", "generation", "managedFields")


@dataclass(frozen=True, repr=False)
class Drift:
    wanted: Object
    live: Object | None
    foreseen: Object


def find(kubectl: Kubectl, namespace: str, name: str, objects: Sequence[Object]) -> tuple[list[Drift], list[str]]:
    """What differs, and a note on each object that cannot be judged."""
    wanted = [_as_helm_sends(item, name, namespace) for item in objects]
    edits.leave_aggregated_rules(wanted)
    live, unknown = kubectl.fetch([reference_to(item) for item in wanted])
    notes = [f"cannot check {key(item)}: the cluster knows no such kind in {item['apiVersion']}" for item in unknown]
    drifts, suspects = [], []
    for item in (item for item in wanted if reference_to(item) not in unknown):
        found = live.get(key(item))
        if not found and dig(item, "spec", "ttlSecondsAfterFinished") is None:
            drifts.append(Drift(item, None, item))
        elif found and not (sets.set_of(found) or "deletionTimestamp" in found["metadata"] or _holds(found, item)):
            suspects.append(item)
    _leave_sizes(kubectl, suspects, live)
    for item, foreseen in _rehearsed(kubectl, [item for item in suspects if not _holds(live[key(item)], item)]):
        if isinstance(foreseen, Failure):
            notes.append(secrecy.scrub(f"cannot check {key(item)}: {foreseen}", [item, live[key(item)]]))
        elif not _holds(live[key(item)], _without_bookkeeping(foreseen)):
            drifts.append(Drift(item, live[key(item)], foreseen))
    return drifts, notes


def mend(kubectl: Kubectl, drifts: Sequence[Drift]) -> None:
    for drift in drifts:
        try:
            _send(kubectl, drift)
        except Failure as error:
            raise Failure(secrecy.scrub(f"Cannot mend {key(drift.wanted)}: {error}", [drift.wanted])) from None


def _send(kubectl: Kubectl, drift: Drift) -> None:
    try:
        kubectl.apply([drift.wanted], manager=MANAGER)
    except Refused:
        if drift.live:
            raise
        # Helm 3 takes what a server-side apply does not, such as a variable that is given twice.
        flags = (f"--field-manager={MANAGER}", "--validate=false", "--filename=-")
        kubectl.run("create", *flags, stdin=encode([drift.wanted]))


def _as_helm_sends(item: Object, name: str, namespace: str) -> Object:
    labels = {**(item["metadata"].get("labels") or {}), "app.kubernetes.io/managed-by": "Helm"}
    item = {**item, "metadata": {**item["metadata"], "labels": labels}}
    item.pop("status", None)
    annotate(item, "meta.helm.sh/release-name", name)
    annotate(item, "meta.helm.sh/release-namespace", namespace)
    return item


def _holds(live: Any, wanted: Any) -> bool:
    """What a chart leaves empty is for others to fill in, as a webhook's caBundle is."""
    if wanted in (None, "", [], {}):
        return True
    if isinstance(wanted, dict):
        return isinstance(live, dict) and all(_holds(live.get(name), value) for name, value in wanted.items())
    if isinstance(wanted, list):
        return isinstance(live, list) and len(live) == len(wanted) and all(map(_holds, live, wanted))
    return bool(live == wanted)


def _leave_sizes(kubectl: Kubectl, suspects: Sequence[Object], live: dict[Key, Object]) -> None:
    """An autoscaler owns its workload's replicas, and a claim that has grown cannot shrink."""
    scaled = [item for item in suspects if not _holds(dig(live[key(item)], "spec", "replicas"), _replicas(item))]
    targets = {
        (each["spec"]["scaleTargetRef"]["kind"], key(each).namespace, each["spec"]["scaleTargetRef"]["name"])
        for each in (kubectl.query("horizontalpodautoscalers", "--all-namespaces") if scaled else ())
    }
    for item in suspects:
        if item in scaled and key(item)[1:] in targets:
            item["spec"] = {**item["spec"], "replicas": _replicas(live[key(item)])}
        elif item["kind"] == "PersistentVolumeClaim":
            item["spec"] = {**item["spec"], "resources": live[key(item)]["spec"]["resources"]}


def _replicas(item: Object) -> Any:
    return dig(item, "spec", "replicas")


def _rehearsed(kubectl: Kubectl, items: Sequence[Object]) -> Iterator[tuple[Object, Object | Failure]]:
    """As the server would store each: it fills in defaults, and spells 0.5 as 500m."""
    if not items:
        return
    try:
        answers = kubectl.apply(items, dry_run=True, manager=MANAGER)
    except (Refused, WebhookDown) as error:
        if len(items) == 1:
            yield items[0], error
        else:
            yield from _rehearsed(kubectl, items[: len(items) // 2])
            yield from _rehearsed(kubectl, items[len(items) // 2 :])
    else:
        yield from ((item, answers[key(item)]) for item in items)


def _without_bookkeeping(item: Object) -> Object:
    metadata = {name: value for name, value in item["metadata"].items() if name not in BOOKKEEPING}
    return {**item, "metadata": metadata, "status": None}
