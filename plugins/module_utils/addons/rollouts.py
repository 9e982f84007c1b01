"""Wait for the add-ons' workloads, but not for their pods on nodes that are down."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from ..apply.kubectl import Kubectl
from ..apply.objects import WORKLOADS, Object, condition, key, kind_of, reference_to
from ..apply.readiness import OBSTACLES, await_ready, obstacle
from ..errors import Failure
from ..waiting import NotYet, wait_for
from . import lost_nodes

ROUNDS_BETWEEN_LOOKS_AT_NODES = 5
# Each costs several calls, which a rollout that goes well is spared.
ROUNDS_BETWEEN_EXPLANATIONS = 30
# The lines of an explanation that say most while a wait lasts.
CAUSES, MOST_CAUSES = ("  container ", "  PodScheduled: ", "  event Failed"), 3


def wait(kubectl: Kubectl, objects: Sequence[Object], timeout: float, what: str = "the add-ons") -> list[str]:
    """Returns a sentence for each pod that it had to replace."""
    awaited = (item for item in objects if kind_of(item) in OBSTACLES and item["kind"] != "CustomResourceDefinition")
    pending = [reference_to(item) for item in awaited]
    failed: list[Object] = []
    changes: list[str] = []
    cause: list[str] = []
    rounds = itertools.count()

    def is_done_elsewhere(item: Object | None, lost: set[str]) -> bool:
        if not item or kind_of(item) not in WORKLOADS:
            return False
        is_done, in_the_way = lost_nodes.judge(kubectl, item, lost)
        if in_the_way:
            kubectl.delete([reference_to(pod) for pod in in_the_way])
            changes.extend(f"replaced {key(pod)}, as a node that is down held up its rollout" for pod in in_the_way)
        return is_done

    def probe() -> None:
        live, _ = kubectl.fetch(pending)
        # A Job may delete itself when it is done.
        pending[:] = [
            item for item in pending if (obstacle(live[key(item)]) if key(item) in live else item["kind"] != "Job")
        ]
        failed[:] = [item for item in live.values() if condition(item, "Failed").get("status") == "True"]
        count = next(rounds)
        if pending and count % ROUNDS_BETWEEN_LOOKS_AT_NODES == 0 and (lost := lost_nodes.names(kubectl)):
            pending[:] = [item for item in pending if not is_done_elsewhere(live.get(key(item)), lost)]
        if pending and not failed:
            if count and count % ROUNDS_BETWEEN_EXPLANATIONS == 0:
                cause[:] = [line.strip() for line in explain(kubectl, pending).splitlines() if line.startswith(CAUSES)]
            states = (
                f"{key(each)}: {obstacle(live[key(each)]) if key(each) in live else 'missing'}" for each in pending
            )
            raise NotYet("; ".join([*states, *cause[-MOST_CAUSES:]]))

    try:
        wait_for(what, probe, timeout, interval=0.5)
    except Failure:
        if why := explain(kubectl, pending):
            raise Failure(f"Waited {timeout:.0f} s for {what}. Last seen: {why}") from None
    if failed:
        raise Failure(explain(kubectl, failed))
    return changes


def explain(kubectl: Kubectl, objects: Sequence[Object]) -> str:
    """What is not ready, with its pods' events and last log lines. Empty if all is."""
    try:
        await_ready(kubectl, objects, 0, lost_nodes.names(kubectl))
    except Failure as error:
        return str(error).split("Last seen: ", 1)[-1]
    return ""
