"""smoke.yml: the host that runs the test, and what it checks."""

from __future__ import annotations

from dataclasses import asdict

from ...module_utils import layout
from ...module_utils.smoke.objects import SmokeTest
from ..actions import Action
from ..addons import registry
from ..cluster import survey
from ..phases import steps
from ..phases.plan import Plan


def decide(action: Action) -> Plan:
    found = survey.take(action)
    cluster, problems, settings = found.cluster, found.problems, found.cluster.settings
    in_limit = set(action.in_limit)
    nodes = [host.node_name for host in cluster.nodes if host.name in in_limit]
    if not cluster.serving:
        problems.refuse("No API server is ready. Run cluster.yml first.")
    if not nodes:
        problems.refuse("The limit holds no node. Name one, or give no --limit.")
    problems.stop_if_any()
    test = SmokeTest(
        url=cluster.local_api_url,
        # The inventory may ask for a version that the host has yet to get.
        kubectl=f"{layout.COMMANDS}/kubectl",
        timeout=settings.kube_wait_timeout,
        image=settings.smoke_image,
        domain=settings.dns_domain,
        nodes=nodes,
        extras=registry.smoke_checks(cluster),
    )
    plan = Plan(problems, api=cluster.serving[0].name)
    plan[steps.SMOKE][action.host] = asdict(test)
    return plan
