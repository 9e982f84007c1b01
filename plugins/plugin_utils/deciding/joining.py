"""Steps that follow each other with no barrier between them, joined into one call of each host.

A call costs about half a second before it does anything, and the downloads of one call overlap.
"""

from __future__ import annotations

from typing import Any

from .draft import Steps

# All are orders for `converge` without the fields that make a restart safe.
JOINED = {
    "prepare": (
        "host_start",
        "containerd_stage",
        "containerd_start",
        "etcd_stage",
        "control_plane_stage",
        "node_stage",
    ),
    "control_plane_start": ("control_plane_start", "care_start"),
}


def joined(steps: Steps) -> Steps:
    rest = dict(steps)
    for name, members in JOINED.items():
        orders: dict[str, Any] = {}
        for host, order in (each for member in members for each in rest.pop(member, {}).items()):
            earlier = orders.get(host, {"staged": [], "parts": []})
            orders[host] = {**order, **{key: [*earlier[key], *order[key]] for key in ("staged", "parts")}}
        rest.update({name: orders} if orders else {})
    return rest
