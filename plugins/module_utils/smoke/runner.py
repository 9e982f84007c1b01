"""Run the checks in a namespace of their own, and take it away whatever they found."""

from __future__ import annotations

import calendar
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from .. import layout
from ..apply.kubectl import Kubectl
from ..errors import Failure
from ..host.changes import Changes
from ..kube.api import Api, Object
from ..waiting import NotYet, wait_for
from . import objects
from .checks import Checks
from .objects import LOAD_BALANCER, METRICS, VOLUME, SmokeTest

NAMESPACES = "/api/v1/namespaces"
OK, FAILED, NOT_RUN = "ok", "FAILED", "not run"
# Kubernetes takes its time over a namespace, however short the checks' waits are.
LEAST_REMOVAL_SECONDS = 60
# A check's name, its verdict and what was seen.
Finding = tuple[str, str, str]


def run(order: SmokeTest, changes: Changes) -> dict[str, Any]:
    if changes.check:
        return {"lines": ["Check mode starts no pod, so nothing was checked."]}
    api = Api(order.url)
    _sweep(api, objects.lifetime(order))
    namespace = api.insist("POST", NAMESPACES, objects.namespace())["metadata"]["name"]
    try:
        findings = _findings(Checks(order, api, Kubectl(order.kubectl, layout.SUPER_ADMIN_KUBECONFIG), namespace))
    finally:
        removal = _verdict("clean-up", lambda: _remove(api, namespace, max(order.timeout, LEAST_REMOVAL_SECONDS)))
    findings.append(removal)
    lines = [f"{verdict:8}{name}: {seen}" for name, verdict, seen in findings]
    failures = [name for name, verdict, _ in findings if verdict == FAILED]
    return {"lines": lines, **({"error": f"These checks failed: {', '.join(failures)}."} if failures else {})}


def _findings(checks: Checks) -> list[Finding]:
    extras = {METRICS: checks.metrics, LOAD_BALANCER: checks.load_balancer, VOLUME: checks.volume}
    later = {
        "exec": checks.exec,
        "logs": checks.logs,
        "traffic": checks.traffic,
        "service": checks.service,
        "dns": checks.dns,
        **{name: check for name, check in extras.items() if name in checks.order.extras},
    }
    first = [_verdict("nodes", checks.nodes)]
    first.append(_verdict("pods", checks.pods) if checks.ready else ("pods", NOT_RUN, "no node is Ready"))
    if not checks.started:
        return first + [(name, NOT_RUN, "no pod has started") for name in later]
    # Side by side, so that several failures cost one wait.
    with ThreadPoolExecutor(len(later)) as pool:
        return [*first, *pool.map(_verdict, later, later.values())]


def _verdict(name: str, check: Callable[[], str]) -> Finding:
    try:
        return name, OK, check()
    except Failure as error:
        return name, FAILED, str(error)


def _remove(api: Api, namespace: str, timeout: float) -> str:
    path = f"{NAMESPACES}/{namespace}"
    # With pods in it, the namespace's controller would back off for much longer than they take to stop.
    api.insist("DELETE", f"{path}/pods")
    api.insist("DELETE", path)

    def probe() -> None:
        if left := api.get(path):
            held = [each["message"] for each in left["status"].get("conditions", ()) if each["status"] == "True"]
            raise NotYet("; ".join(held) or "it is being deleted")
        volumes = api.items("/api/v1/persistentvolumes")
        if any(each["spec"].get("claimRef", {}).get("namespace") == namespace for each in volumes):
            raise NotYet("its volume is still there")

    wait_for(f"the namespace {namespace} to go", probe, timeout, 0.5)
    return f"the namespace {namespace} is gone"


def _sweep(api: Api, lifetime: int) -> None:
    """What a killed run has left. A younger namespace may be that of a colleague's run."""
    for each in api.insist("GET", f"{NAMESPACES}?labelSelector={objects.LABEL}={objects.NAME}")["items"]:
        if each["status"]["phase"] == "Active" and _age(each) > lifetime:
            api.insist("DELETE", f"{NAMESPACES}/{each['metadata']['name']}")


def _age(item: Object) -> float:
    return time.time() - calendar.timegm(time.strptime(item["metadata"]["creationTimestamp"], "%Y-%m-%dT%H:%M:%SZ"))
