"""The addresses with which systemd lets a hardened kubelet talk."""

from __future__ import annotations

from ..cluster.spec import Cluster, Host


def directives(cluster: Cluster, host: Host) -> dict[str, str]:
    settings = host.settings
    if not settings.kubelet_systemd_hardening:
        return {}
    allowed = settings.kubelet_secure_addresses or ["link-local", *cluster.node_addresses]
    # Its balancer, its probes of pods, and the API servers' requests for logs.
    needed = [
        "localhost",
        *settings.pod_ranges,
        host.address,
        host.address6,
        *(h.address for h in cluster.control_plane),
    ]
    return {"IPAddressDeny": "any", "IPAddressAllow": " ".join(dict.fromkeys(filter(None, [*needed, *allowed])))}
