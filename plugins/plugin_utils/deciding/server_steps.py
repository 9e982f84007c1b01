"""The steps for keys, etcd and the control plane."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

from ...module_utils.etcd import external, member
from ...module_utils.etcd.quorum import Quorum
from ...module_utils.host.converging import Member
from ...module_utils.host.part import Part, api_probe
from ...module_utils.record import FORMED, FORMING
from ..parts import control_plane, external_etcd
from ..spec import Cluster, Host
from . import gates, given_keys, work
from .draft import Draft
from .keyring import Handover
from .membership import Membership
from .upgrade_steps import one_way


def plan_keys(draft: Draft, handover: Handover) -> None:
    cluster, steps = draft.cluster, draft.steps
    for host in draft.hosts:
        if host.seen.record != cluster.record:
            steps["claim"][host.name] = asdict(cluster.record)
        draft.assign("pki", host)
        if host.name in handover.wishes or (host.is_server and handover.makes):
            steps["pki_start"][host.name] = work.converging(host, draft.parts[host.name]["pki"])
    if handover.donor and (handover.makes or handover.wishes):
        keys = {host.name: host.seen.transport_key for host in draft.hosts}
        steps["keys_accept"] = dict(handover.wishes)
        steps["keys_offer"][draft.hosts[0].name] = {
            "donor": handover.donor.name,
            "make": handover.makes,
            "recipe": given_keys.recipe(cluster, handover.donor) if handover.makes else None,
            "receivers": {name: {"names": wish, "transport_key": keys[name]} for name, wish in handover.wishes.items()},
        }


def plan_etcd(draft: Draft, members: Membership) -> None:
    cluster, steps = draft.cluster, draft.steps

    def order(host: Host) -> dict[str, Any]:
        return member_order(cluster, members, host, draft.parts[host.name]["etcd"])

    if members.founders:
        steps["etcd_found"] = {host.name: order(host) for host in members.founders}
    elif cluster.record.state == FORMING:
        steps["external_found"] = {host.name: _external_order(draft, host) for host in cluster.control_plane}
    if cluster.record.state == FORMING:
        steps["formed"] = {host.name: asdict(replace(cluster.record, state=FORMED)) for host in draft.hosts}
    joining = [host for host in (*members.learners, *members.blank) if host.in_reach]
    steps["etcd_join"] = {host.name: order(host) for host in joining}
    # Healthy members restart only after the joins.
    quorum = Quorum(max(members.voters, len(members.keepers) + len(joining)))
    serving = [host.name for host in cluster.control_plane if host.part(control_plane.APISERVER).healthy]
    for host in draft.sick_first("etcd", sorted(members.keepers, key=lambda host: host.name in serving)):
        gate = gates.of_etcd(cluster, host, quorum)
        dependants = [api_probe(cluster.local_api_url)] if host.is_control_plane else []
        own = Member(cluster.program("etcd", "etcdctl"), host.client_url)
        draft.assign("etcd", host, gates=gate, dependants=dependants, member=own, one_way=one_way(cluster, host))
        if not gate and host.name in steps["etcd_roll"]:
            draft.problems.warn("etcd has too few members to restart one unnoticed: the API will pause.", host.name)
        elif serving == [host.name] and host.name in steps["etcd_roll"]:
            draft.problems.warn(
                "Its API server is the only healthy one, and pauses while its etcd restarts.", host.name
            )
    if not any(host.part("etcd").healthy for host in members.keepers):
        # There is no quorum to protect, and a member that is mended alone would wait for the others in vain.
        steps["etcd_start"].update(steps.pop("etcd_roll", {}))
    for host in (host for host in (*members.keepers, *members.learners) if host.in_reach):
        if host.seen.etcd.token_is_inferred:
            steps["etcd_token"][host.name] = {}
            steps["etcd_start"].setdefault(host.name, work.converging(host, []))["data_token"] = host.seen.etcd.token
    sick = [host.name for host in members.keepers if host.name in steps["etcd_roll"] and not host.part("etcd").healthy]
    steps["etcd_in_turn"] = dict.fromkeys([*sick, *steps["etcd_join"], *steps["etcd_roll"]])


def plan_control_plane(draft: Draft) -> None:
    servers = draft.cluster.control_plane
    for host in draft.sick_first("control_plane", servers):
        draft.assign("control_plane", host, gates=gates.of_api(draft.cluster, host))
        if len(servers) == 1 and host.name in draft.steps["control_plane_roll"]:
            draft.problems.warn("It is the only control-plane host: the API pauses if its server restarts.", host.name)
        starts = host.name in draft.steps["control_plane_start"] or host.name in draft.steps["control_plane_roll"]
        if starts and host.settings.etcd_external_endpoints and draft.cluster.stored:
            draft.steps["external_check"][host.name] = _external_order(draft, host)
    for host in draft.hosts:
        draft.assign("care", host)


def _external_order(draft: Draft, host: Host) -> dict[str, Any]:
    order = external.Order(
        etcdctl=draft.cluster.program("etcd", "etcdctl"),
        endpoints=draft.cluster.etcd_endpoints,
        paths=external_etcd.credentials(host),
        contents={path: work.seal(host, content) for path, content in external_etcd.contents(host).items()},
        prefix=draft.cluster.etcd_prefix,
        cluster_id=draft.cluster.record.id,
        founding=draft.cluster.record.state == FORMING,
    )
    return asdict(order)


def member_order(cluster: Cluster, members: Membership, host: Host, parts: Sequence[Part]) -> dict[str, Any]:
    # Those before it in the queue are members again by its turn, and must not be removed.
    still_blank = [each for each in members.blank if each.in_reach and each.name >= host.name]
    order = member.Order(
        part=parts[0],
        token=cluster.record.etcd_token,
        founders={founder.member_name: founder.peer_url for founder in members.founders},
        endpoints=[keeper.client_url for keeper in members.keepers],
        blank=[mark for each in still_blank for mark in (each.member_name, each.peer_url)],
        etcdctl=cluster.program("etcd", "etcdctl"),
        timeout=host.settings.kube_wait_timeout,
    )
    return asdict(order)
