"""Files of others on a host that are read after ours, and so win over them."""

from __future__ import annotations

import os

from ..cluster.spec import Cluster, Host
from ..components.host import sysctl_lines
from ..problems import Problems


def warn(cluster: Cluster, problems: Problems) -> None:
    for host in (host for host in cluster.hosts if host.in_reach):
        _sysctls(host, problems)
        if host.is_node:
            _drop_ins(cluster, host, problems)


def _sysctls(host: Host, problems: Problems) -> None:
    ours = {key: " ".join(value.split()) for key, value in sysctl_lines(host).items()}
    for path, theirs in host.seen.late_sysctls.items():
        if differing := [f"{key} = {value}" for key, value in theirs.items() if ours.get(key, value) != value]:
            problems.warn(
                f"{path} has {' and '.join(differing)}, so a reload of the kernel's parameters undoes what the cluster "
                "needs. Take that out.",
                host.name,
            )


def _drop_ins(cluster: Cluster, host: Host, problems: Problems) -> None:
    """NVIDIA's toolkit copies our configuration into its drop-in, with the paths of that day's versions."""
    ours = {os.path.dirname(cluster.binary(component, component)) for component in ("containerd", "runc", "cni")}
    for path, named in host.seen.drop_in_versions.items():
        if stale := sorted(set(named) - ours):
            problems.warn(
                f"{path} holds containerd to {' and '.join(stale)}, which the cluster's versions leave behind and a "
                "later upgrade removes. Take those lines out, and restart containerd.",
                host.name,
            )
