"""etcd: a new cluster is bootstrapped, blank members join, and the others restart behind the quorum gate."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

from ...module_utils.etcd import external, member
from ...module_utils.etcd.quorum import Quorum
from ...module_utils.host.convergence import Member
from ...module_utils.host.part import Part, api_probe
from ...module_utils.record import FORMED, FORMING
from ..cluster import gates
from ..cluster.membership import Membership
from ..cluster.spec import Cluster, Host
from ..components import control_plane, external_etcd, work
from ..phases import steps
from .plan import ClusterPlan
from .upgrade import one_way


def add_to(plan: ClusterPlan, members: Membership) -> None:
    cluster = plan.cluster

    def order(host: Host) -> dict[str, Any]:
        return member_order(cluster, members, host, plan.parts[host.name]["etcd"])

    if members.first_members:
        plan[steps.ETCD_BOOTSTRAP] = plan[steps.ETCD_QUORUM] = {
            host.name: order(host) for host in members.first_members
        }
    elif cluster.record.state == FORMING:
        plan[steps.EXTERNAL_CLAIM] = {host.name: external_order(cluster, host) for host in cluster.control_plane}
    if cluster.record.state == FORMING:
        plan[steps.FORMED] = {host.name: asdict(replace(cluster.record, state=FORMED)) for host in plan.hosts}
    joining = [host for host in (*members.learners, *members.blank) if host.in_reach]
    plan[steps.ETCD_JOIN] = {host.name: order(host) for host in joining}
    # Healthy members restart only after the joins.
    quorum = Quorum(max(members.voters, len(members.keepers) + len(joining)))
    serving = [host.name for host in cluster.control_plane if host.part(control_plane.APISERVER).healthy]
    for host in plan.sick_first("etcd", sorted(members.keepers, key=lambda host: host.name in serving)):
        gate = gates.of_etcd(cluster, host, quorum)
        dependants = [api_probe(cluster.local_api_url)] if host.is_control_plane else []
        own = Member(cluster.binary("etcd", "etcdctl"), host.client_url)
        safeguards = {"gates": gate, "dependants": dependants, "member": own, "one_way": one_way(cluster, host)}
        plan.assign("etcd", host, steps.ETCD_START, steps.ETCD_ROLL, **safeguards)
        if not gate and host.name in plan[steps.ETCD_ROLL]:
            plan.problems.warn("etcd has too few members to restart one unnoticed: the API will pause.", host.name)
        elif serving == [host.name] and host.name in plan[steps.ETCD_ROLL]:
            plan.problems.warn("Its API server is the only healthy one, and pauses while its etcd restarts.", host.name)
    if not any(host.part("etcd").healthy for host in members.keepers):
        # There is no quorum to protect, and a member that is mended alone would wait for the others in vain.
        plan[steps.ETCD_START].update(plan[steps.ETCD_ROLL])
        plan[steps.ETCD_ROLL] = {}
    for host in (host for host in (*members.keepers, *members.learners) if host.in_reach):
        if host.seen.etcd.token_is_inferred:
            plan[steps.ETCD_TOKEN][host.name] = {"data_token": host.seen.etcd.token}
            plan[steps.ETCD_START].setdefault(host.name, work.converging(host, []))
    sick = [
        host.name for host in members.keepers if host.name in plan[steps.ETCD_ROLL] and not host.part("etcd").healthy
    ]
    plan.plays[steps.ETCD_ROLL.play] = list(dict.fromkeys([*sick, *plan[steps.ETCD_JOIN], *plan[steps.ETCD_ROLL]]))


def external_order(cluster: Cluster, host: Host) -> dict[str, Any]:
    order = external.ExternalEtcd(
        etcdctl=cluster.binary("etcd", "etcdctl"),
        endpoints=cluster.etcd_endpoints,
        paths=external_etcd.credentials(host),
        contents={path: work.seal(host, content) for path, content in external_etcd.contents(host).items()},
        prefix=cluster.etcd_prefix,
        cluster_id=cluster.record.id,
        bootstraps=cluster.record.state == FORMING,
    )
    return asdict(order)


def member_order(cluster: Cluster, members: Membership, host: Host, parts: Sequence[Part]) -> dict[str, Any]:
    # Those before it in the queue are members again when it joins, and must not be removed.
    still_blank = [each for each in members.blank if each.in_reach and each.name >= host.name]
    order = member.FirstStart(
        part=parts[0],
        token=cluster.record.etcd_token,
        first_members={first.member_name: first.peer_url for first in members.first_members},
        endpoints=[keeper.client_url for keeper in members.keepers],
        blank=[mark for each in still_blank for mark in (each.member_name, each.peer_url)],
        etcdctl=cluster.binary("etcd", "etcdctl"),
        timeout=host.settings.kube_wait_timeout,
    )
    return asdict(order)
