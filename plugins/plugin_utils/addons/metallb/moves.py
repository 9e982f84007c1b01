"""Addresses that go from one pool to another, as in a rename.

MetalLB takes no two pools with one address, so it is in neither for a moment, and then each Service gets any free one.
"""

from __future__ import annotations

import ipaddress
from collections.abc import Iterator

from ....module_utils.kube.load_balancers import Assignment
from ...cluster.spec import Cluster
from ...problems import Problems
from . import config
from .addon import MetalLb


def refuse(cluster: Cluster, problems: Problems) -> None:
    commands: dict[tuple[str, str], list[str]] = {}
    for held, pool in _at_risk(cluster):
        pin = [] if held.is_pinned else [f"metallb.io/loadBalancerIPs={held.address}"]
        release = [f"{held.pool_annotation}-"] if held.pool_annotation else []
        words = ["kubectl annotate service", held.service, f"--namespace={held.namespace}", *pin, *release]
        commands.setdefault((held.pool, pool), []).append(" ".join(words))
    for (old, new), lines in commands.items():
        problems.refuse(
            f"Services have addresses from MetalLB's pool {old} that the inventory puts in the pool {new}, and would "
            f"lose them. Keep the name {old}, or first tie each Service to its address:\n    " + "\n    ".join(lines),
            setting="metallb_config",
        )


def warn(cluster: Cluster, problems: Problems) -> None:
    """A backup may be older than a rename, which must not stop its restore half way."""
    for held, pool in _at_risk(cluster):
        problems.warn(
            f"The Service {held.namespace}/{held.service} may lose {held.address}, "
            f"which goes from MetalLB's pool {held.pool} to {pool}."
        )


def _at_risk(cluster: Cluster) -> Iterator[tuple[Assignment, str]]:
    """Each with the pool that is to have its address."""
    addon = MetalLb(cluster)
    if not (addon.enabled and cluster.serving):
        return
    ranges = [(name, *config.span(each)) for name, pool in addon.pools.items() for each in pool["ip_range"]]
    for held in cluster.serving[0].seen.load_balancers:
        address = ipaddress.IPv4Address(held.address)
        pool = next((name for name, first, last in ranges if first <= address <= last), held.pool)
        if pool != held.pool and (held.pool_annotation or not held.is_pinned):
            yield held, pool
