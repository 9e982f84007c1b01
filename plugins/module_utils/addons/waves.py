"""A set of which some sources go ahead of the others, as a pod network's pre-install and RBAC manifests do."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ..apply.converge import Outcome, Request, converge, vet
from ..apply.kubectl import Kubectl
from ..apply.objects import FOUNDATION, Object, dig, stage
from ..apply.sources import Sourced
from . import rollouts

NOT_READY = "node.kubernetes.io/not-ready"


def apply(kubectl: Kubectl, request: Request, found: Sequence[Sourced], ahead: Sequence[Sequence[str]]) -> Outcome:
    vet(kubectl, request, found)
    # Any list may need a namespace or a CRD of another.
    foundation = [each for each in found if stage(each[1]) == FOUNDATION]
    waves = [foundation, *([each for each in found if each[0] in names] for names in ahead)]
    early = [converge(kubectl, replace(request, prune=False), found=wave) for wave in waves if wave]
    # Only now, as a pre-install Job may need its rights from the next list.
    rollouts.wait(kubectl, [item for wave in waves for _, item in wave if _runs_without_network(item)], request.timeout)
    last = converge(kubectl, request, found=found)
    changes = [change for each in (*early, last) for change in each.changes]
    diff = [shown for each in (*early, last) for shown in each.diff]
    return replace(last, changed=bool(changes), changes=changes, diff=diff)


def _runs_without_network(workload: Object) -> bool:
    pod = dig(workload, "spec", "template", "spec")
    return bool(dig(pod, "hostNetwork")) and any(
        each.get("key") in (None, NOT_READY) and each.get("effect") in (None, "NoSchedule")
        for each in pod.get("tolerations") or ()
    )
