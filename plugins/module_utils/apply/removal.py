"""Remove objects, but none that would take data, or somebody else's objects, with it."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import partial

from ..waiting import NotYet, wait_for
from .kubectl import OUTAGE_SECONDS, Kubectl, Refused
from .objects import (
    CLAIM,
    CRD,
    DEPENDENT,
    NAMESPACE,
    STAGES,
    VOLUME,
    Key,
    Object,
    by_key,
    defined_kind,
    is_custom,
    key,
    kind_of,
    reference,
    stage,
)
from .request import Request

SYSTEM_NAMESPACES = ("default", "kube-system", "kube-public", "kube-node-lease")
# What Kubernetes and controllers leave in a namespace without naming an owner.
TRACES = ("events", "events.events.k8s.io", "endpoints", "leases.coordination.k8s.io")
FIXTURES = (("ServiceAccount", "default"), ("ConfigMap", "kube-root-ca.crt"))
# For a moment after a CRD or APIService is gone, discovery still offers its kinds.
STALE_DISCOVERY = re.compile(r"doesn't have a resource type|could not find the requested|complete list of server APIs")


def remove(
    kubectl: Kubectl, doomed: Sequence[Object], staying: Sequence[Object], request: Request, check: bool
) -> dict[Key, str]:
    """Remove `doomed`, which are objects from the server. Return why, for those that were kept."""
    wait, timeout = request.wait, request.timeout
    kept = {} if request.deletes_claims else _holders_of_data(kubectl, doomed)
    uids = {item["metadata"]["uid"] for item in doomed if key(item) not in kept}

    def spare(kind: tuple[str, str]) -> None:
        for holder in (item for item in doomed if kind_of(item) == kind and key(item) not in kept):
            if why := _why_keep(kubectl, holder, staying, uids):
                kept[key(holder)] = why

    def delete(items: Sequence[Object], awaited: bool) -> None:
        if (going := [item for item in items if key(item) not in kept]) and not check:
            wait_for("a webhook to serve", partial(kubectl.delete, going), timeout, interval=1)
            if awaited:
                await_gone(kubectl, going, timeout)

    # CRDs are judged while their conversion webhooks run, and namespaces once our APIServices are out of discovery.
    spare(CRD)
    # Webhooks go first: one that no longer serves would refuse the deletion of everything it guards.
    hooks = [item for item in doomed if item["kind"].endswith("WebhookConfiguration") and not is_custom(item)]
    delete(hooks, awaited=False)
    contents = [item for item in doomed if kind_of(item) != NAMESPACE and item not in hooks]
    for step in reversed(STAGES):
        # A finalizer needs its controller, which goes in a later step.
        delete([item for item in contents if stage(item) == step], wait or step == DEPENDENT)
    spare(NAMESPACE)
    delete([item for item in doomed if kind_of(item) == NAMESPACE], wait)
    return kept


def await_gone(kubectl: Kubectl, items: Sequence[Object], timeout: float) -> None:
    uids = {item["metadata"]["uid"] for item in items}

    def probe() -> None:
        if left := [item for item in kubectl.fetch(items)[0].values() if item["metadata"]["uid"] in uids]:
            raise NotYet("; ".join(f"{key(item)} with the finalizers {_finalizers(item)}" for item in left))

    wait_for("objects to be deleted", probe, timeout, interval=0.5)


def _finalizers(item: Object) -> list[str]:
    return [*item["metadata"].get("finalizers", ()), *(item.get("spec") or {}).get("finalizers", ())]


def _holders_of_data(kubectl: Kubectl, doomed: Sequence[Object]) -> dict[Key, str]:
    """Claims and volumes, and whatever the garbage collector would delete one with, such as a database's object."""
    by_uid = {item["metadata"]["uid"]: item for item in doomed if not item["metadata"].get("deletionTimestamp")}
    kept = {
        key(item): f"it may hold data. To delete it: {_deletion(item)}"
        for item in by_uid.values()
        if kind_of(item) in (CLAIM, VOLUME)
    }
    namespaces = {key(item).namespace for item in by_uid.values() if key(item) not in kept}
    # Only a cluster-wide object can own something outside its namespace.
    places = [("pvc,pv", "--all-namespaces")] if "" in namespaces else [("pvc", f"--namespace={n}") for n in namespaces]
    stores = [item for place in places for item in kubectl.query(*place) if _owners(item)]
    # The claim of an ephemeral volume is meant to go with its pod.
    stores = [item for item in stores if any(owner["kind"] != "Pod" for owner in _owners(item))]
    known = _with_owners(kubectl, stores)
    for store in stores:
        line = [store["metadata"]["uid"]]
        for uid in line:
            above = (owner["uid"] for owner in _owners(known[uid]))
            line += [each for each in above if each in known and each not in line]
        for owner in (by_uid[uid] for uid in line if uid in by_uid):
            kept.setdefault(key(owner), f"{key(store)} would go with it. To delete both: {_deletion(owner)}")
    return kept


def _deletion(item: Object) -> str:
    group, kind, namespace, name = key(item)
    resource = f"{kind.lower()}.{group}" if group else kind.lower()
    return f"kubectl delete {resource} {name}" + (f" --namespace={namespace}" if namespace else "")


def _why_keep(kubectl: Kubectl, holder: Object, staying: Sequence[Object], doomed: set[str]) -> str | None:
    name = key(holder).name
    if kind_of(holder) == CRD:
        held = [item for item in staying if kind_of(item) == defined_kind(holder)]
        held = held or _survivors(kubectl, kubectl.query(name, "--all-namespaces"), doomed)
    elif name in SYSTEM_NAMESPACES:
        return "it is Kubernetes' own"
    else:
        held = [item for item in staying if key(item).namespace == name]
        held = held or _survivors(kubectl, _contents(kubectl, name), doomed)
    more = f" and {len(held) - 3} more" if len(held) > 3 else ""
    return f"it holds {', '.join(str(key(item)) for item in held[:3])}{more}" if held else None


def _contents(kubectl: Kubectl, namespace: str) -> list[Object]:
    def probe() -> list[Object]:
        try:
            resources = kubectl.run("api-resources", "--namespaced", "--verbs=list,delete", "--output=name").split()
            return kubectl.query(",".join(each for each in resources if each not in TRACES), f"--namespace={namespace}")
        except Refused as error:
            if STALE_DISCOVERY.search(str(error)):
                raise NotYet(str(error)) from None
            raise

    found = wait_for(f"a list of all that the namespace {namespace} holds", probe, OUTAGE_SECONDS, interval=0.5)
    return [item for item in found if (item["kind"], key(item).name) not in FIXTURES]


def _with_owners(kubectl: Kubectl, items: Sequence[Object]) -> dict[str, Object]:
    """By uid, the objects, their owners, and those owners' owners."""
    known = {item["metadata"]["uid"]: item for item in items}
    newcomers = list(items)
    while newcomers:
        owners = by_key(
            reference(owner["apiVersion"], owner["kind"], key(item).namespace, owner["name"])
            for item in newcomers
            for owner in _owners(item)
            if owner["uid"] not in known
        )
        found = kubectl.fetch(list(owners.values()))[0].values()
        newcomers = [item for item in found if item["metadata"]["uid"] not in known]
        known.update({item["metadata"]["uid"]: item for item in newcomers})
    return known


def _survivors(kubectl: Kubectl, items: Sequence[Object], doomed: set[str]) -> list[Object]:
    """Those that are not on their way out, by themselves or with all their owners."""
    known = _with_owners(kubectl, items)

    def survives(uid: str, below: tuple[str, ...] = ()) -> bool:
        if uid in doomed or uid not in known or known[uid]["metadata"].get("deletionTimestamp"):
            return False
        owners = _owners(known[uid])
        return not owners or uid in below or any(survives(owner["uid"], (*below, uid)) for owner in owners)

    return [item for item in items if survives(item["metadata"]["uid"])]


def _owners(item: Object) -> list[Object]:
    return item["metadata"].get("ownerReferences") or []
