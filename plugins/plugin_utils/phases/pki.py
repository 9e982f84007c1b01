"""The cluster's record and keys on every host, and root's credentials."""

from __future__ import annotations

from dataclasses import asdict

from ..checks import given_keys
from ..cluster.keyring import Handover
from ..components import work
from . import steps
from .plan import ClusterPlan


def add_to(plan: ClusterPlan, handover: Handover) -> None:
    cluster = plan.cluster
    for host in plan.hosts:
        if host.seen.record != cluster.record:
            plan[steps.RECORD][host.name] = asdict(cluster.record)
        plan.assign("pki", host, steps.PKI_START)
        if host.name in handover.lacking or (host.is_server and handover.makes):
            plan[steps.PKI_START][host.name] = work.converging(host, plan.parts[host.name]["pki"])
    if handover.donor and (handover.makes or handover.lacking):
        # The donor may be outside the limit.
        runner, keys = plan.hosts[0].name, {host.name: host.seen.transport_key for host in plan.hosts}
        plan.facts["key_donor"] = handover.donor.name
        plan[steps.KEYS_OFFER][runner] = {
            "make": handover.makes,
            "recipe": given_keys.recipe(cluster, handover.donor) if handover.makes else None,
            "receivers": {host: {"names": own, "transport_key": keys[host]} for host, own in handover.lacking.items()},
        }
        for name in handover.lacking:
            plan[steps.KEYS_ACCEPT][name] = {"keys": steps.KEYS_OFFER.result(runner, "sealed", name)}
