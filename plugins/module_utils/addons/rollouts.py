"""Wait for the add-ons' workloads, but not for their pods on nodes that are down."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from ..apply.kubectl import Kubectl
from ..apply.objects import CRD, WORKLOADS, Object, dig, key, kind_of, reference_to
from ..apply.readiness import JobFailed, Watch, await_ready, evidence, pulls_of
from ..errors import Failure
from ..kube.nodes import UNINITIALIZED, is_uninitialized
from ..waiting import NotYet, wait_for
from . import lost_nodes

ROUNDS_BETWEEN_LOOKS_AT_NODES = 5
ROUNDS_BETWEEN_LOOKS_FOR_A_CLOUD = 15
# Each costs several calls, which a rollout that goes well is spared.
ROUNDS_BETWEEN_EXPLANATIONS = 30
# The lines of an explanation that say most while a wait lasts.
CAUSES, MOST_CAUSES = ("  container ", "  PodScheduled: ", "  event Failed", "  event Pulling"), 3


def wait(kubectl: Kubectl, objects: Sequence[Object], timeout: float, what: str = "the add-ons") -> list[str]:
    """Returns a sentence for each pod that it had to replace."""
    watch = Watch(kubectl, [item for item in objects if kind_of(item) != CRD])
    changes: list[str] = []
    cause: list[str] = []
    rounds = itertools.count()

    def is_done_elsewhere(item: Object, lost: set[str]) -> bool:
        is_done, in_the_way = lost_nodes.judge(kubectl, item, lost)
        if in_the_way:
            kubectl.delete([reference_to(pod) for pod in in_the_way])
            changes.extend(f"replaced {key(pod)}, as a node that is down held up its rollout" for pod in in_the_way)
        return is_done

    def probe() -> None:
        watch.look()
        count = next(rounds)
        if watch.pending and count % ROUNDS_BETWEEN_LOOKS_AT_NODES == 0 and (lost := lost_nodes.names(kubectl)):
            workloads = (item for item in watch.unready() if kind_of(item) in WORKLOADS)
            excused = {key(item) for item in workloads if is_done_elsewhere(item, lost)}
            watch.pending = [item for item in watch.pending if key(item) not in excused]
        if watch.pending and (count + 1) % ROUNDS_BETWEEN_LOOKS_FOR_A_CLOUD == 0 and _awaits_a_cloud(kubectl):
            barred = {key(item) for item in watch.unready() if not _runs_before_the_cloud(item)}
            watch.pending = [item for item in watch.pending if key(item) not in barred]
        if watch.pending:
            if count and count % ROUNDS_BETWEEN_EXPLANATIONS == 0:
                lines = evidence(kubectl, watch.unready(), lost_nodes.names(kubectl))
                cause[:] = [line.strip() for line in lines if line.startswith(CAUSES)]
            raise NotYet("; ".join([watch.summary(), *cause[-MOST_CAUSES:]]))

    try:
        wait_for(what, probe, timeout, 0.5, pulls_of(kubectl, watch.seen.values))
    except JobFailed as error:
        raise Failure(watch.explained(error, lost_nodes.names(kubectl))) from None
    except Failure as error:
        if why := explain(kubectl, watch.pending):
            raise Failure(f"{str(error).partition(' Last seen: ')[0]} Last seen: {why}") from None
    return changes


def _awaits_a_cloud(kubectl: Kubectl) -> bool:
    """Its controller may be among the operator's manifests, which come after the add-ons."""
    found = kubectl.query("nodes")
    return bool(found) and all(map(is_uninitialized, found))


def _runs_before_the_cloud(item: Object) -> bool:
    tolerations = dig(item, "spec", "template", "spec", "tolerations") or ()
    return any(
        each.get("key") in (None, UNINITIALIZED) and each.get("effect") in (None, "NoSchedule") for each in tolerations
    )


def explain(kubectl: Kubectl, objects: Sequence[Object]) -> str:
    """What is not ready, with its pods' events and last log lines. Empty if all is."""
    try:
        await_ready(kubectl, objects, 0, lost_nodes.names(kubectl))
    except Failure as error:
        return str(error).split("Last seen: ", 1)[-1]
    return ""
