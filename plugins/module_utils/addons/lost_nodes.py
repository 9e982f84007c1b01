"""Rollouts on a cluster that has nodes which no longer answer. Their pods never start, and never finish leaving."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence

from ..apply.kubectl import Kubectl
from ..apply.objects import Object, condition, dig, key
from ..apply.readiness import obstacle, selector_of


def names(kubectl: Kubectl) -> set[str]:
    row = '{range .items[*]}{.metadata.name}={.status.conditions[?(@.type=="Ready")].status} {end}'
    rows = kubectl.run("get", "nodes", f"--output=jsonpath={row}").split()
    return {each.removesuffix("=Unknown") for each in rows if each.endswith("=Unknown")}


def judge(kubectl: Kubectl, workload: Object, lost: Collection[str]) -> tuple[bool, list[Object]]:
    """Whether it has rolled out on the other nodes, and the pods there that must be deleted for it to go on."""
    if dig(workload, "status", "observedGeneration") != workload["metadata"]["generation"]:
        return False, []
    selecting = (f"--namespace={key(workload).namespace}", f"--selector={selector_of(workload)}")
    pods = kubectl.query("pods", *selecting)
    if workload["kind"] != "DaemonSet":
        return _has_enough_replicas(workload, pods, lost), []
    revisions = _owned(workload, kubectl.query("controllerrevisions", *selecting))
    newest = max(revisions, key=lambda each: int(each["revision"]), default={})
    return _judge_daemon_set(workload, _owned(workload, pods), _revision(newest), lost)


def _has_enough_replicas(workload: Object, pods: Sequence[Object], lost: Collection[str]) -> bool:
    # A Deployment replaces a pod that is leaving. A StatefulSet waits until it has left.
    counted = [pod for pod in pods if workload["kind"] == "StatefulSet" or not _is_leaving(pod)]
    available = workload["status"].get("availableReplicas", 0)
    excused = sum(_node(pod) in lost for pod in counted)
    if available:
        # Replicas that must keep apart have lost their room.
        homeless = sum(condition(pod, "PodScheduled").get("reason") == "Unschedulable" for pod in counted)
        excused += min(homeless, len(lost))
    return not obstacle({**workload, "status": {**workload["status"], "availableReplicas": available + excused}})


def _judge_daemon_set(
    workload: Object, pods: Sequence[Object], revision: str, lost: Collection[str]
) -> tuple[bool, list[Object]]:
    status, strategy = workload["status"], workload["spec"]["updateStrategy"]
    desired, strays = status["desiredNumberScheduled"], status["numberMisscheduled"]
    stranded = len({_node(pod) for pod in pods}.intersection(lost))
    others = [pod for pod in pods if _node(pod) not in lost]
    is_settled = (
        len(others) >= desired + strays - stranded
        and status.get("numberAvailable", 0) >= len(others) - strays
        and all(condition(pod, "Ready").get("status") == "True" and not _is_leaving(pod) for pod in others)
    )
    old = [pod for pod in others if _revision(pod) != revision and strategy["type"] == "RollingUpdate"]
    if not (is_settled and old):
        return is_settled, []
    # The controller counts the stranded pods against maxUnavailable, and stops for good once they use it up.
    given = str(strategy["rollingUpdate"]["maxUnavailable"])
    allowed = math.ceil(int(given[:-1]) * desired / 100) if given.endswith("%") else int(given)
    return False, old[:allowed] if stranded >= allowed else []


def _owned(owner: Object, items: Sequence[Object]) -> list[Object]:
    uid = owner["metadata"]["uid"]
    return [item for item in items if any(each["uid"] == uid for each in item["metadata"].get("ownerReferences", ()))]


def _revision(item: Object) -> str:
    return str(dig(item, "metadata", "labels", "controller-revision-hash"))


def _is_leaving(pod: Object) -> bool:
    return "deletionTimestamp" in pod["metadata"]


def _node(pod: Object) -> str:
    """Until it is scheduled, a DaemonSet's pod names its node only in its affinity."""
    required = dig(pod, "spec", "affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution")
    fields = [field for term in dig(required, "nodeSelectorTerms") or () for field in term.get("matchFields", ())]
    return str(pod["spec"].get("nodeName") or next((field["values"][0] for field in fields), ""))
