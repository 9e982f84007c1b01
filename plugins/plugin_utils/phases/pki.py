"""The cluster's record and keys on every host, and root's credentials."""

from __future__ import annotations

import hashlib
import json
from dataclasses import asdict

from ...module_utils.pki import rings
from ..checks import given_keys
from ..cluster.keyring import Handover
from ..cluster.spec import Host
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
        if not (host.is_server or handover.makes):
            plan.join(steps.RECORD, steps.PKI_START, host.name)
    known = _public_files(handover.donor) if handover.donor and not handover.makes else {}
    receivers = {}
    for host in (host for host in plan.hosts if host.name in handover.lacking):
        names = handover.lacking[host.name]
        if known.keys() >= set(names):
            plan[steps.KEYS_ACCEPT][host.name] = {"keys": work.seal(host, json.dumps(known).encode())}
        else:
            receivers[host.name] = {"names": names, "transport_key": host.seen.transport_key}
    if handover.donor and (handover.makes or receivers):
        # The donor may be outside the limit.
        runner = plan.hosts[0].name
        plan.facts["key_donor"] = handover.donor.name
        plan[steps.KEYS_OFFER][runner] = {
            "make": handover.makes,
            "recipe": given_keys.recipe(cluster, handover.donor) if handover.makes else None,
            "receivers": receivers,
        }
        for name in receivers:
            plan[steps.KEYS_ACCEPT][name] = {"keys": steps.KEYS_OFFER.result(runner, "sealed", name)}


def _public_files(donor: Host) -> dict[str, str]:
    """All that a worker needs, if the donor's observation gives it to the byte. Then the donor need not be asked."""
    name = rings.FILES[rings.KUBERNETES][0]
    text = "".join(key.public for key in donor.seen.rings.get(rings.KUBERNETES, ()))
    return {name: text} if hashlib.sha256(text.encode()).hexdigest() == donor.seen.keys.get(name) else {}
