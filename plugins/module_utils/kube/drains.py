"""Empty a node within its pods' disruption budgets, and open it again."""

from __future__ import annotations

from dataclasses import dataclass

from ..apply.objects import condition, holds
from ..errors import Failure
from ..host.changes import Changes
from ..waiting import NotYet, wait_for
from .api import Api, Object

# Set in the patch that cordons. Its value is the purpose: upgrade, maintenance or removal.
CORDONED_FOR = "keelson.k8s/cordoned-for"
UPGRADE, MAINTENANCE, REMOVAL, OPERATOR = "upgrade", "maintenance", "removal", "operator"


@dataclass(frozen=True)
class Drain:
    url: str
    node: str
    # Noted on the Node with the cordon.
    purpose: str
    # Seconds that the pods have to leave. After that the cordon is undone and the step fails.
    timeout: int
    # The host is gone, so its pods' end is not waited for. If the Node is not Ready, budgets are passed over too.
    dead: bool
    # Whether the API answers before the run. If not, check mode has nobody to ask.
    live: bool = True


def empty_nodes(order: dict[str, list[Drain]], changes: Changes) -> dict[str, list[str]]:
    due = (each for each in order["nodes"] if each.live or not changes.check)
    told = (drain(Api(each.url), each.node, each.purpose, each.timeout, changes, each.dead) for each in due)
    return {"cautions": [caution for cautions in told for caution in cautions]}


def open_node(order: Drain, changes: Changes) -> None:
    if order.live or not changes.check:
        uncordon(Api(order.url), order.node, order.purpose, changes)


def cordon_of(node: Object) -> str:
    """The purpose of our cordon, OPERATOR for anyone else's, or empty."""
    if not node.get("spec", {}).get("unschedulable"):
        return ""
    # Our annotation outlives `kubectl uncordon`, and must not claim the operator's next cordon.
    writes = node["metadata"].get("managedFields", ())
    setters = {write["manager"] for write in writes if "f:unschedulable" in write["fieldsV1"].get("f:spec", {})}
    purpose = node["metadata"].get("annotations", {}).get(CORDONED_FOR)
    return str(purpose) if purpose and setters <= {"keelson"} else OPERATOR


def drain(api: Api, name: str, purpose: str, timeout: float, changes: Changes, dead: bool = False) -> list[str]:
    """Returns warnings. On a `dead` host no pod ever ends, so none is waited for."""
    node = api.insist("GET", _path(name))
    if not node:
        return []
    if not cordon_of(node) and changes.make(f"cordon {name}"):
        _swap_cordon(api, name, "", purpose)
    pods = wait_for(f"the pods of {name}", lambda: _tenants(api, name), 60)
    staying = [pod for pod in pods if "deletionTimestamp" not in pod["metadata"]]
    for pod in staying:
        changes.make(f"evict {_title(pod)}")
    cautions = [f"{_title(pod)} has no controller, so nothing makes it again." for pod in staying if not _owner(pod)]

    def silent(now: Object) -> bool:
        # A Node stays Ready for most of a minute after its host has died, so the plan may not have known.
        return dead or (purpose == REMOVAL and condition(now, "Ready").get("status") == "Unknown")

    def lost(now: Object) -> bool:
        """Whether its pods no longer serve, and so need no budget's protection."""
        return silent(now) and not holds(now, "Ready")

    if changes.check:
        refusals = [] if lost(node) else [_evict(api, pod, rehearsal=True) for pod in staying]
        return [*cautions, *(f"The drain of {name} would have to wait. {each}" for each in refusals if each)]

    def empty() -> None:
        now = api.get(_path(name))
        obstacles = []
        for pod in _tenants(api, name):
            if "deletionTimestamp" in pod["metadata"]:
                obstacles += [] if silent(now) else [f"{_title(pod)} has not ended yet."]
            elif lost(now):
                api.call("DELETE", _pod_path(pod))
            else:
                obstacles.append(_evict(api, pod) or f"{_title(pod)} was just evicted.")
        if obstacles:
            raise NotYet(" ".join(sorted(obstacles, key=lambda said: "cannot be evicted" not in said)[:10]))

    try:
        wait_for(f"the pods to leave {name}", empty, timeout, 1)
    except Failure as error:
        undone = uncordon(api, name, purpose, Changes(False))
        state = "is schedulable again" if undone else "stays cordoned, as it was"
        raise Failure(f"{error}\n{name} {state}. Clear the way, or raise kube_drain_timeout, and run again.") from None
    return cautions


def uncordon(api: Api, name: str, purpose: str, changes: Changes) -> bool:
    """Lifts only a cordon that we set for this purpose, and says whether there was one."""
    ours = cordon_of(api.insist("GET", _path(name))) == purpose
    if ours and changes.make(f"uncordon {name}"):
        _swap_cordon(api, name, purpose, "")
    return ours


def _swap_cordon(api: Api, name: str, old: str, new: str) -> None:
    def attempt() -> None:
        node = api.get(_path(name))
        if node and cordon_of(node) == old:
            # With the version, so that an operator's cordon that came between fails this patch.
            version = node["metadata"]["resourceVersion"]
            metadata = {"annotations": {CORDONED_FOR: new or None}, "resourceVersion": version}
            api.call("PATCH", _path(name), {"metadata": metadata, "spec": {"unschedulable": bool(new) or None}})

    wait_for(f"the API server to store Node {name}", attempt, 60)


def _tenants(api: Api, name: str) -> list[Object]:
    """The pods that have to leave. Those of DaemonSets, and static ones, belong to the node."""
    return [
        pod
        for pod in api.items(
            f"/api/v1/pods?fieldSelector=spec.nodeName={name},status.phase!=Succeeded,status.phase!=Failed"
        )
        if _owner(pod) != "DaemonSet" and "kubernetes.io/config.mirror" not in pod["metadata"].get("annotations", {})
    ]


def _evict(api: Api, pod: Object, rehearsal: bool = False) -> str:
    """Why not, or empty. Not through `api.call`, which drops the causes, and only they name the budget."""
    # With the UID, so that a StatefulSet's next pod of that name is safe.
    options = {"preconditions": {"uid": pod["metadata"]["uid"]}, "dryRun": ["All"] if rehearsal else []}
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod["metadata"]["name"]}}
    status, said = api.ask("POST", f"{_pod_path(pod)}/eviction", {**eviction, "deleteOptions": options})
    if status < 300 or status == 404:
        return ""
    causes = [cause["message"] for cause in said.get("details", {}).get("causes", ())] or [said["message"]]
    return f"{_title(pod)} cannot be evicted: {'; '.join(causes).strip().rstrip('.')}."


def _owner(pod: Object) -> str:
    return next((each["kind"] for each in pod["metadata"].get("ownerReferences", ()) if each.get("controller")), "")


def _title(pod: Object) -> str:
    return f"Pod {pod['metadata']['namespace']}/{pod['metadata']['name']}"


def _path(name: str) -> str:
    return f"/api/v1/nodes/{name}"


def _pod_path(pod: Object) -> str:
    return f"/api/v1/namespaces/{pod['metadata']['namespace']}/pods/{pod['metadata']['name']}"
