"""Which peers have to be healthy before a service goes down. There is no gate for one that has too few."""

from __future__ import annotations

from collections.abc import Collection

from ...module_utils.host.converging import Gate
from ...module_utils.host.part import api_probe
from ..parts import control_plane, etcd
from ..spec import Cluster, Host


def of_etcd(cluster: Cluster, host: Host, voters: int, learners: Collection[str] = ()) -> dict[str, Gate]:
    peers = {peer.name: etcd.probe(peer) for peer in cluster.etcd if peer is not host and peer.peer_url not in learners}
    return {"etcd": Gate(peers, voters // 2 + 1)} if host.is_etcd and voters > 2 else {}


def of_api(cluster: Cluster, host: Host) -> dict[str, Gate]:
    peers = {peer.name: api_probe(peer.api_url) for peer in cluster.control_plane if peer is not host}
    return {control_plane.APISERVER: Gate(peers, 1)} if host.is_control_plane and peers else {}


def of_host(cluster: Cluster, host: Host) -> dict[str, Gate]:
    """For all that it runs, with etcd's members as they are now."""
    learners = {member["peer_url"] for member in cluster.members if member["is_learner"]}
    return {**of_etcd(cluster, host, cluster.voters, learners), **of_api(cluster, host)}
