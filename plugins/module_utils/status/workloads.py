"""The workloads that runs have applied: whether they exist, and whether the cluster's own have their pods."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

from ..addons.order import BUILT_IN, OPERATORS, RELEASE_OWNER, RELEASE_WORKLOADS
from ..apply import sets
from ..apply.objects import WORKLOADS, Key, dig, key, kind_of
from ..kube.api import METADATA_ONLY, Api, checked

# Where charts and operators of the built-in add-ons put their workloads.
SYSTEM_NAMESPACES = ("kube-system", "calico-system")
# By kind, the field of the status with the available pods, and the path to the wanted ones.
COUNTS = {
    "Deployment": ("availableReplicas", ("spec", "replicas")),
    "DaemonSet": ("numberAvailable", ("status", "desiredNumberScheduled")),
    "StatefulSet": ("availableReplicas", ("spec", "replicas")),
}


def read(api: Api) -> dict[str, Any]:
    """The fields `addons` and `missing` of a reading."""
    addons, lacking = {}, set(_applied(api))
    for kind, (available, wanted) in COUNTS.items():
        for item in api.items(f"/apis/apps/v1/{kind.lower()}s?resourceVersion=0"):
            namespace, name = item["metadata"]["namespace"], item["metadata"]["name"]
            lacking.discard(Key("apps", kind, namespace, name))
            if (sets.set_of(item) or "").startswith(BUILT_IN) or namespace in SYSTEM_NAMESPACES:
                addons[f"{namespace}/{name}"] = [item["status"].get(available, 0), dig(item, *wanted)]
    return {"addons": addons, "missing": sorted(map(str, lacking))}


def _applied(api: Api) -> Iterator[Key]:
    for record in api.items(f"/api/v1/namespaces/{sets.RECORDS_NAMESPACE}/configmaps?labelSelector={sets.MARK}"):
        if record["metadata"]["labels"][sets.MARK].startswith((BUILT_IN, OPERATORS)):
            yield from (key(item) for item in sets.members(record) if kind_of(item) in WORKLOADS)
    path = f"/api/v1/secrets?resourceVersion=0&labelSelector={RELEASE_OWNER},status=deployed"
    for release in checked("GET", path, *api.ask("GET", path, accept=METADATA_ONLY))["items"] or ():
        yield from (
            Key(*each) for each in json.loads(dig(release, "metadata", "annotations", RELEASE_WORKLOADS) or "[]")
        )
