"""All that belongs on a host, by the role that puts it there."""

from __future__ import annotations

from ...module_utils.host.part import Part
from ..cluster.spec import Cluster, Host
from . import bridge, containerd, control_plane, etcd, networkd, node, pki, timers
from . import host as system

ByRole = dict[str, list[Part]]
ROLES = ("host", "containerd", "pki", "etcd", "control_plane", "node", "addons")
# These prepare a machine, and need no cluster.
MACHINE_ROLES = frozenset(("host", "containerd"))


def parts_of(cluster: Cluster, host: Host, ranges: dict[str, bridge.NodeRange]) -> ByRole:
    network = [bridge.part(host, ranges)] if host.is_node and host.node_name in ranges else []
    return {
        "host": [*system.parts(cluster, host), *networkd.parts(host)],
        "containerd": containerd.parts(cluster, host),
        "pki": pki.parts(cluster, host),
        "etcd": etcd.parts(cluster, host),
        "control_plane": control_plane.parts(cluster, host),
        # Set up by the role control_plane, but in a step of their own, which restarts no component.
        "timers": timers.parts(cluster, host),
        "node": [node.balancer(cluster, host), *network, node.kubelet(cluster, host)] if host.is_node else [],
    }
