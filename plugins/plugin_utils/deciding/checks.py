"""What cluster.yml checks of an inventory. A playbook that ends in cluster.yml checks the same before it begins."""

from __future__ import annotations

from collections.abc import Collection

from ..addons import registry
from ..parts import api_policy, backup, external_etcd, vip
from ..problems import Problems
from ..spec import Cluster
from . import addressing, lasting_flags, preflight


def run(cluster: Cluster, roles: Collection[str], problems: Problems) -> None:
    preflight.check(cluster, problems)
    addressing.check(cluster, problems)
    external_etcd.check(cluster, problems)
    if "control_plane" in roles:
        lasting_flags.check(cluster, problems)
        backup.check(cluster.settings, problems)
        api_policy.check(cluster, problems)
        vip.check(cluster, problems)
    if "addons" in roles:
        registry.check(cluster, problems)
