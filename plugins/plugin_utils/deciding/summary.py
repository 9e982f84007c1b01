"""A plan in other forms: as the hosts of each play, and in words."""

from __future__ import annotations

from ..problems import listed
from ..spec import Cluster
from .draft import Steps
from .joining import JOINED

PLAYS = {
    "missed_restore": ("fence", "restore_leftovers"),
    "prepare": (
        *JOINED["prepare"],
        *("upgrade_backup", "upgrade_notice", "claim", "keys_offer", "keys_accept", "pki_start", "images"),
    ),
    "etcd": ("etcd_found", "external_found", "etcd_start", "formed"),
    "etcd_in_turn": ("etcd_in_turn",),
    "control_plane": ("network", "external_check", "control_plane_start", "care_start"),
    "control_plane_in_turn": ("control_plane_roll",),
    "nodes": ("node_start",),
    "api": ("api",),
    "migrate": ("migrate",),
}
WORDS = {
    "fence": "stop what has missed a restore",
    "restore_leftovers": "clear what a restore has left",
    "host_start": "prepare the system",
    "containerd_start": "set up containerd",
    "images": "load the bundle's images",
    "upgrade_backup": "back up before the upgrade",
    "upgrade_rehearsal": "rehearse the upgrade",
    "keys_accept": "hand over keys",
    "etcd_found": "found etcd",
    "external_found": "claim the external etcd",
    "etcd_start": "set up etcd",
    "etcd_join": "add to etcd",
    "etcd_roll": "restart etcd in turn",
    "network": "update the balancer and routes",
    "control_plane_start": "set up the control plane",
    "care_start": "set up the timers",
    "control_plane_roll": "restart the control plane in turn",
    "node_start": "set up the kubelet",
    "drain": "drain in turn",
    "containerd_roll": "restart containerd in turn",
    "node_roll": "restart the kubelet in turn",
    "migrate": "migrate stored objects",
}


def plays(steps: Steps) -> dict[str, list[str]]:
    return {
        play: list(dict.fromkeys(host for step in own for host in steps.get(step, ()))) for play, own in PLAYS.items()
    }


def of_plan(cluster: Cluster, steps: Steps, exists: bool) -> list[str]:
    lines = [f"  {words}: {listed(steps[step])}" for step, words in WORDS.items() if step in steps]
    title = f"Plan for the cluster {cluster.record.name}" if exists else "Plan for a new cluster"
    return [f"{title}:", *lines] if lines else ["No host has a service to set up or restart."]


def of_run(cluster: Cluster, steps: Steps, notes: list[str]) -> list[str]:
    if "verify" not in steps:
        return notes
    versions = cluster.versions
    etcd = "run by others" if cluster.settings.etcd_external_endpoints else versions["etcd"]
    headline = (
        f"Cluster {cluster.record.name}: Kubernetes {versions['kubernetes']}, etcd {etcd}, "
        f"network {cluster.settings.kube_network_plugin}. "
        f"Nodes: {len(cluster.nodes)}, control plane: {len(cluster.control_plane)}, etcd members: {len(cluster.etcd)}."
    )
    return [headline, *notes]
