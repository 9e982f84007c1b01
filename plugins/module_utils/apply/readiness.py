"""Wait until objects do their job, and explain why one does not."""

from __future__ import annotations

import json
from collections.abc import Callable, Collection, Iterator, Sequence

from ..errors import Failure
from ..kube.pulls import Pulls, pods_in
from ..waiting import Idle, NotYet, wait_for
from .kubectl import Kubectl, Refused
from .objects import CRD, JOB, Key, Object, condition, dig, key, kind_of, reference_to

LAST_LINES = 15
JOB_FAILURES = {
    *("BackoffLimitExceeded", "DeadlineExceeded", "FailedIndexes", "MaxFailedIndexesExceeded", "PodFailurePolicy")
}


def _unless(item: Object, name: str) -> str | None:
    found = condition(item, name)
    return None if found.get("status") == "True" else f"not {name}. {found.get('message', '')}".strip()


def _rollout(item: Object, wanted: int, to_update: int, updated: str, available: str, old: int = 0) -> str | None:
    status = item.get("status") or {}
    if status.get("observedGeneration", 0) < item["metadata"]["generation"]:
        return "its controller has not seen the change"
    if dig(item, "spec", "paused") or dig(item, "spec", "updateStrategy", "type") == "OnDelete":
        to_update = old = 0
    if status.get(updated, 0) < to_update:
        return f"{status.get(updated, 0)} of {to_update} pods are up to date"
    if old > 0:
        return f"old pods still running: {old}"
    return f"{status.get(available, 0)} of {wanted} pods are available" if status.get(available, 0) < wanted else None


def _deployment(item: Object) -> str | None:
    wanted = item["spec"]["replicas"]
    old = (dig(item, "status", "replicas") or 0) - (dig(item, "status", "updatedReplicas") or 0)
    return _rollout(item, wanted, wanted, "updatedReplicas", "availableReplicas", old)


def _daemon_set(item: Object) -> str | None:
    wanted = dig(item, "status", "desiredNumberScheduled") or 0
    return _rollout(item, wanted, wanted, "updatedNumberScheduled", "numberAvailable")


def _stateful_set(item: Object) -> str | None:
    wanted, held = item["spec"]["replicas"], dig(item, "spec", "updateStrategy", "rollingUpdate", "partition") or 0
    return _rollout(item, wanted, wanted - held, "updatedReplicas", "availableReplicas")


OBSTACLES: dict[tuple[str, str], Callable[[Object], str | None]] = {
    ("apps", "Deployment"): _deployment,
    ("apps", "DaemonSet"): _daemon_set,
    ("apps", "StatefulSet"): _stateful_set,
    JOB: lambda item: None if dig(item, "spec", "suspend") else _unless(item, "Complete"),
    ("apiregistration.k8s.io", "APIService"): lambda item: _unless(item, "Available"),
    CRD: lambda item: _unless(item, "NamesAccepted") or _unless(item, "Established"),
}


def obstacle(item: Object) -> str | None:
    """What an object from the server still lacks, or None if it is ready."""
    return OBSTACLES[kind_of(item)](item) if kind_of(item) in OBSTACLES else None


class JobFailed(Failure):
    def __init__(self, job: Object, why: str) -> None:
        super().__init__(f"{key(job)} failed: {why}.")
        self.job = job


class Watch:
    """Objects that are to become ready. Takes manifests or references, and passes over kinds without readiness."""

    def __init__(self, kubectl: Kubectl, objects: Sequence[Object]) -> None:
        self.kubectl = kubectl
        self.pending = [reference_to(item) for item in objects if kind_of(item) in OBSTACLES]
        # Each as it was last seen.
        self.seen: dict[Key, Object] = {}
        self._live: dict[Key, Object] = {}

    def look(self) -> None:
        """Strike off those that are ready. Raises JobFailed, as no wait mends that."""
        self._live, _ = self.kubectl.fetch(self.pending)
        self.seen.update(self._live)
        self.pending = [item for item in self.pending if not self._is_ready(item)]

    def unready(self) -> list[Object]:
        """Those of the pending that exist, as the server has them."""
        return [self._live[key(item)] for item in self.pending if key(item) in self._live]

    def summary(self) -> str:
        states = {each: obstacle(item) for each, item in self._live.items()}
        return "; ".join(f"{each}: {states.get(each, 'does not exist')}" for each in map(key, self.pending))

    def explained(self, error: Failure, lost: Collection[str] = ()) -> str:
        """With the events and last log lines of pods. Those on `lost` nodes explain nothing."""
        subjects = [error.job] if isinstance(error, JobFailed) else self.unready()
        return "\n".join([str(error), *evidence(self.kubectl, subjects, lost)])

    def _is_ready(self, wanted: Object) -> bool:
        item = self._live.get(key(wanted))
        if kind_of(wanted) == JOB:
            # With ttlSecondsAfterFinished it is deleted, whether it has succeeded or not.
            if why := _failure(item) if item else _failure_of_deleted(self.kubectl, wanted):
                raise JobFailed(item or wanted, why)
            return not (item and obstacle(item))
        return item is not None and not obstacle(item)


def await_ready(
    kubectl: Kubectl, objects: Sequence[Object], timeout: float, lost: Collection[str] = ()
) -> dict[Key, Object]:
    """Returns those that it has waited for, as they were then."""
    watch = Watch(kubectl, objects)

    def probe() -> None:
        watch.look()
        if watch.pending:
            raise NotYet(watch.summary())

    try:
        wait_for("objects to become ready", probe, timeout, 0.5, pulls_of(kubectl, watch.seen.values))
    except Failure as error:
        raise Failure(watch.explained(error, lost)) from None
    return watch.seen


def pulls_of(kubectl: Kubectl, objects: Callable[[], Collection[Object]]) -> Idle:
    """Keeps a wait from ending while the pods of these live objects get their images."""

    def subjects() -> Iterator[str]:
        for item in objects():
            if kind_of(item) == ("", "Pod"):
                yield f"{pods_in(key(item).namespace)}&fieldSelector=metadata.name={key(item).name}"
            elif kind_of(item) in OBSTACLES and dig(item, "spec", "selector"):
                yield pods_in(key(item).namespace, selector_of(item))

    return Pulls(lambda path: list(json.loads(kubectl.run("get", f"--raw={path}"))["items"]), subjects).idle


def _failure(job: Object) -> str | None:
    failed = condition(job, "Failed")
    return str(failed.get("message")) if failed.get("status") == "True" else None


def _failure_of_deleted(kubectl: Kubectl, job: Object) -> str | None:
    """Its events outlive it."""
    about = f"--field-selector=involvedObject.kind=Job,involvedObject.name={key(job).name}"
    try:
        events = kubectl.query("events", f"--namespace={key(job).namespace}", about)
    except Refused:
        return None
    # An event's name ends in its time. Earlier Jobs may have had the same name.
    events.sort(key=lambda each: key(each).name, reverse=True)
    own = [each for each in events if each["involvedObject"].get("uid") == events[0]["involvedObject"].get("uid")]
    return next((str(each.get("message")) for each in own if each.get("reason") in JOB_FAILURES), None)


def evidence(kubectl: Kubectl, unready: Sequence[Object], lost: Collection[str] = ()) -> list[str]:
    """Lines that explain the first few workloads among `unready`."""
    workloads = [item for item in unready if dig(item, "spec", "selector")]
    return [line for item in workloads[:3] for line in _evidence(kubectl, item, lost)]


def _evidence(kubectl: Kubectl, workload: Object, lost: Collection[str]) -> Iterator[str]:
    """The state, events and last log lines of the newest pod that is not ready."""
    selector, where = selector_of(workload), f"--namespace={key(workload).namespace}"
    try:
        pods = [pod for pod in kubectl.query("pods", where, f"--selector={selector}") if _unless(pod, "Ready")]
        pods = [pod for pod in pods if dig(pod, "spec", "nodeName") not in lost] or pods
        pod = max(pods, key=lambda each: str(each["metadata"]["creationTimestamp"]), default=None)
        # Without a pod, the workload's own conditions and events say why none could be made.
        subject = pod or workload
        yield f"{key(subject)}:"
        for state in dig(subject, "status", "conditions") or ():
            if state.get("message"):
                yield f"  {state['type']}: {state['message']}"
        events = kubectl.query("events", where, f"--field-selector=involvedObject.uid={subject['metadata']['uid']}")
        for event in sorted(events, key=lambda each: each.get("lastTimestamp") or "")[-LAST_LINES:]:
            yield f"  event {event.get('reason')}: {event.get('message')}"
        if pod:
            yield from _logs(kubectl, pod, where)
    except Failure as error:
        yield f"  No more could be read: {error}"


def _logs(kubectl: Kubectl, pod: Object, where: str) -> Iterator[str]:
    statuses = [
        each for field in ("initContainerStatuses", "containerStatuses") for each in pod["status"].get(field, ())
    ]
    for status in (each for each in statuses if not each.get("ready")):
        waiting, crashed = dig(status, "state", "waiting"), dig(status, "lastState", "terminated")
        if waiting:
            yield f"  container {status['name']}: {waiting.get('reason')} {waiting.get('message', '')}".rstrip()
        if crashed or not waiting:
            # Between two starts of a container, the kubelet serves the log of the last.
            flags = (f"--container={status['name']}", f"--tail={LAST_LINES}", "--limit-bytes=8000")
            for line in kubectl.run("logs", where, key(pod).name, *flags, patience=0).splitlines():
                yield f"  log {status['name']}: {line}"


def selector_of(workload: Object) -> str:
    selector = workload["spec"]["selector"]
    terms = [f"{name}={value}" for name, value in (selector.get("matchLabels") or {}).items()]
    forms = {"In": "{} in ({})", "NotIn": "{} notin ({})", "Exists": "{}", "DoesNotExist": "!{}"}
    for term in selector.get("matchExpressions") or ():
        terms.append(forms[term["operator"]].format(term["key"], ",".join(term.get("values") or ())))
    return ",".join(terms)
