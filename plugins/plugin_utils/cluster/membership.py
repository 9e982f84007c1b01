"""Who bootstraps etcd, who keeps its data, and who has to join."""

from __future__ import annotations

from dataclasses import dataclass, field

from ...module_utils.etcd.storage import WAL_BYTES
from ...module_utils.host.part import EXTERNAL, SALVAGED
from ...module_utils.record import FORMING
from ..problems import Problems, listed
from .spec import ETCD_CLIENT_PORT, ETCD_PEER_PORT, Cluster, Host

RESTORE = "ansible-playbook keelson.k8s.etcd_restore -e confirm={name}"


@dataclass(frozen=True)
class Membership:
    first_members: list[Host] = field(default_factory=list)
    # Voting members that hold the cluster's data.
    keepers: list[Host] = field(default_factory=list)
    # Started, but never promoted.
    learners: list[Host] = field(default_factory=list)
    # New, emptied, damaged, removed, or holding data that a restore has undone.
    blank: list[Host] = field(default_factory=list)
    # Voters in all, those that are away or not in the inventory included.
    voters: int = 0
    # Whether the run has been refused with the advice to restore.
    is_lost: bool = False


def decide(cluster: Cluster, problems: Problems) -> Membership:
    if cluster.record.state == FORMING:
        away = [host.name for host in cluster.hosts if host.is_server and not host.in_reach]
        if away:
            problems.refuse(
                "A new cluster is bootstrapped only when every etcd and control-plane host answers and is inside the "
                "limit, since any of them may belong to one already.",
                *away,
            )
        workers = [host for host in cluster.hosts if not host.is_server]
        if workers and not any(host.observation for host in workers):
            problems.refuse(
                "No worker answers, and they may belong to a cluster whose servers were lost. "
                "Bring one back, or take them out of the inventory.",
                *(host.name for host in workers),
            )
        return Membership(first_members=cluster.etcd, voters=len(cluster.etcd))
    if cluster.settings.etcd_external_endpoints:
        return Membership()
    outward = any(EXTERNAL in host.part("kube-apiserver").facts for host in cluster.hosts)
    if outward and not any(host.part("etcd").digest for host in cluster.hosts):
        problems.refuse(
            "The cluster's data is in an external etcd, and that cannot change here. Set etcd_external_endpoints "
            f"again or, to move to an etcd of its own: {RESTORE.format(name=cluster.record.name)}",
            setting="etcd_external_endpoints",
        )
        return Membership(is_lost=True)
    seen = [host for host in cluster.etcd if host.observation]
    holders = [host for host in seen if cluster.holds_data(host)]
    healthy = [host for host in holders if host.part("etcd").healthy]
    if any(host.seen.etcd.is_full for host in holders):
        # No refusal: this playbook is the way to a larger quota.
        problems.warn(
            "etcd has the alarm NOSPACE, so every write to the API fails, those of this run too. Run "
            "ansible-playbook keelson.k8s.etcd_defrag. If the live data alone fills the quota, raise "
            "etcd_quota_backend_bytes and run cluster.yml with --tags etcd first."
        )
    members, quorum = cluster.members, cluster.quorum
    learning = {member["peer_url"]: member["is_learner"] for member in members}
    if healthy and members:
        holders = [host for host in holders if host.peer_url in learning and not _fails_on_its_data(host)]
        _report_strangers(cluster, problems)
    damaged = [host.name for host in seen if host.seen.etcd.is_damaged or (healthy and _fails_on_its_data(host))]
    if damaged:
        problems.warn("Its etcd data is damaged, and is set aside. It joins again with the others' data.", *damaged)
    keepers = [host for host in holders if not learning.get(host.peer_url)]
    is_lost = False
    if not healthy and not quorum.is_met_by(sum(host.in_reach or host.part("etcd").running for host in keepers)):
        if dropped := [host.name for host in cluster.hosts if not host.is_etcd and host.part("etcd").running]:
            problems.refuse(
                "It is a member of etcd, which has no quorum without it. Put it in the group etcd.", *dropped
            )
        else:
            is_lost = True
            cause = f"etcd's database is damaged on {listed(damaged)}. " if damaged else ""
            problems.refuse(cause + _without_quorum(cluster, keepers, quorum.voters))
    return Membership(
        keepers=keepers,
        learners=[host for host in holders if learning.get(host.peer_url)],
        blank=[host for host in seen if host.name not in {holder.name for holder in holders}],
        voters=quorum.voters,
        is_lost=is_lost,
    )


def _fails_on_its_data(host: Host) -> bool:
    """It crashes again and again, with the files with which it was healthy, with room, and with its ports."""
    etcd, part = host.seen.etcd, host.part("etcd")
    users = {
        host.seen.listening.get(str(port), "etcd")
        for port in (ETCD_CLIENT_PORT, ETCD_PEER_PORT, host.settings.etcd_metrics_port)
    }
    others = (
        part.drift or part.certificates_due or SALVAGED in part.facts or host.seen.damaged_keys or users != {"etcd"}
    )
    return etcd.is_crashing and not others and (etcd.free_bytes or 0) >= WAL_BYTES


def _report_strangers(cluster: Cluster, problems: Problems) -> None:
    known = {mark for host in cluster.hosts if host.is_etcd for mark in (host.member_name, host.peer_url)}
    for member in (each for each in cluster.members if known.isdisjoint((each["name"], each["peer_url"]))):
        problems.warn(
            f"The etcd member {member['name']} at {member['peer_url']} is no longer in the group for that, and still "
            "counts towards the quorum. Put it back, or take it out with remove_node."
        )


def _without_quorum(cluster: Cluster, keepers: list[Host], voters: int) -> str:
    restore = RESTORE.format(name=cluster.record.name)
    away = listed(host.name for host in cluster.hosts if host.is_etcd and not host.in_reach)
    if not keepers:
        said = f"The cluster {cluster.record.name} exists, but no etcd host that answers holds its data."
        remedy = f"restore it from a backup: {restore}"
    else:
        said = f"etcd has lost its quorum: of {voters} members, only {listed(h.name for h in keepers)} can take part."
        alone = len(keepers) == 1
        which, name = ("a survivor", keepers[0].name) if alone else ("the one with the highest raft index", "HOST")
        remedy = f"rebuild it from {which}: {restore} -e etcd_restore_from_member={name}"
    return f"{said} Bring back {away}, or {remedy}" if away else f"{said} To go on, {remedy}"
