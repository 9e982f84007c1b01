"""Wait for the add-ons' workloads, but not for their pods on nodes that are down."""

from __future__ import annotations

from collections.abc import Sequence

from ..apply.kubectl import Kubectl
from ..apply.objects import Object, dig, key, kind_of
from ..apply.readiness import OBSTACLES, await_ready, obstacle
from ..errors import Failure
from ..waiting import NotYet, wait_for


def wait(kubectl: Kubectl, objects: Sequence[Object], timeout: float) -> None:
    pending = [item for item in objects if kind_of(item) in OBSTACLES and item["kind"] != "CustomResourceDefinition"]

    def probe() -> None:
        live, _ = kubectl.fetch(pending)
        # A Job may delete itself when it is done.
        pending[:] = [
            item for item in pending if (obstacle(live[key(item)]) if key(item) in live else item["kind"] != "Job")
        ]
        if any(item["kind"] == "DaemonSet" for item in pending) and (lost := _lost_nodes(kubectl)):
            pending[:] = [item for item in pending if not _is_done_elsewhere(live.get(key(item)), lost)]
        if pending:
            raise NotYet(", ".join(str(key(item)) for item in pending))

    try:
        wait_for("the add-ons", probe, timeout, interval=1)
    except Failure:
        if why := explain(kubectl, pending):
            raise Failure(f"Waited {timeout:.0f} s for the add-ons. Last seen: {why}") from None


def explain(kubectl: Kubectl, objects: Sequence[Object]) -> str:
    """What is not ready, with its pods' events and last log lines. Empty if all is."""
    try:
        await_ready(kubectl, objects, 0)
    except Failure as error:
        return str(error).split("Last seen: ", 1)[-1]
    return ""


def _lost_nodes(kubectl: Kubectl) -> int:
    states = kubectl.run("get", "nodes", '--output=jsonpath={.items[*].status.conditions[?(@.type=="Ready")].status}')
    return states.split().count("Unknown")


def _is_done_elsewhere(item: Object | None, lost: int) -> bool:
    if not item or item["kind"] != "DaemonSet":
        return False
    status = item["status"]
    done = min(status.get("updatedNumberScheduled", 0), status.get("numberAvailable", 0))
    is_current = status.get("observedGeneration") == dig(item, "metadata", "generation")
    return bool(is_current and done >= max(1, status["desiredNumberScheduled"] - lost))
