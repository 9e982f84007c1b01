"""Which peers have to be healthy before a service goes down. There is no gate for one that has too few."""

from __future__ import annotations

from collections.abc import Collection

from ...module_utils.etcd.quorum import Quorum
from ...module_utils.host.convergence import Gate
from ...module_utils.host.part import api_probe
from ..components import control_plane, etcd
from .spec import Cluster, Host


def of_etcd(cluster: Cluster, host: Host, quorum: Quorum, learners: Collection[str] = ()) -> dict[str, Gate]:
    """A member that the inventory has moved out of its group is a member still."""
    members = [each for each in cluster.hosts if (each.is_etcd and each.address) or cluster.holds_data(each)]
    peers = {peer.name: etcd.probe(peer) for peer in members if peer is not host and peer.peer_url not in learners}
    return (
        {"etcd": Gate(peers, quorum.needed)}
        if host.name in (each.name for each in members) and quorum.can_spare_one
        else {}
    )


def of_api(cluster: Cluster, host: Host) -> dict[str, Gate]:
    name = control_plane.APISERVER
    servers = [each for each in cluster.hosts if (each.is_control_plane and each.address) or each.part(name).running]
    peers = {peer.name: api_probe(peer.api_url) for peer in servers if peer is not host}
    return {name: Gate(peers, 1)} if 0 < len(peers) < len(servers) else {}


def of_host(cluster: Cluster, host: Host) -> dict[str, Gate]:
    """For all that it runs, with etcd's members as they are now."""
    learners = {member["peer_url"] for member in cluster.members if member["is_learner"]}
    return {**of_etcd(cluster, host, cluster.quorum, learners), **of_api(cluster, host)}
