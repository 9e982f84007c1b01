"""The API servers, controller managers and schedulers, with the tools and timers beside them."""

from __future__ import annotations

from ..cluster import gates
from ..components import work
from . import etcd, steps
from .plan import ClusterPlan


def add_to(plan: ClusterPlan) -> None:
    cluster = plan.cluster
    for host in plan.sick_first("control_plane", cluster.control_plane):
        due = [name for name, need in work.needs(host, plan.parts[host.name]["control_plane"]).items() if need]
        start = steps.TOOLS if due == ["tools"] else steps.CONTROL_PLANE_START
        plan.assign("control_plane", host, start, steps.CONTROL_PLANE_ROLL, gates=gates.of_api(cluster, host))
        if len(cluster.control_plane) == 1 and host.name in plan[steps.CONTROL_PLANE_ROLL]:
            plan.problems.warn("It is the only control-plane host: the API pauses if its server restarts.", host.name)
        if due and host.settings.etcd_external_endpoints and cluster.stored:
            plan[steps.EXTERNAL_CHECK][host.name] = etcd.external_order(cluster, host)
    for host in plan.hosts:
        plan.assign("timers", host, steps.TIMERS)
