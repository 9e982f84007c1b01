"""remove_node.yml: a host is drained, leaves etcd and the API, and is cleaned."""

from __future__ import annotations

from dataclasses import asdict, dataclass, replace
from typing import Any
from urllib.parse import urlsplit

from ...module_utils.etcd.quorum import Quorum
from ...module_utils.host.convergence import Member
from ...module_utils.kube.drains import REMOVAL, Drain
from ...module_utils.record import ETCD_PREFIX
from ..actions import Action
from ..checks import checklist, machines
from ..checks.servers import refuse_misnamed, unlisted
from ..cluster import fencing, survey
from ..cluster.spec import Cluster, Host
from ..components import bridge, change_reasons, control_plane, vip, work
from ..phases import api_host, backups, steps
from ..phases.plan import Plan
from ..problems import Problems, listed
from . import reset
from .request import Request, find, read

DEED = "This drains the host, takes it out of the cluster, and removes Kubernetes from it."
UNITS = [f"{name}.service" for name in (vip.NAME, "kubelet", *control_plane.COMPONENTS)]


@dataclass(frozen=True)
class Leaver:
    name: str
    # None if the inventory no longer lists it.
    host: Host | None
    node_name: str
    # As etcd lists it, if it does.
    member: dict[str, Any] | None
    # Empty if nothing records it.
    address: str


def decide(action: Action) -> Plan:
    found = survey.take(action)
    return make_plan(found.cluster, read(action, found), found.problems)


def make_plan(cluster: Cluster, request: Request, problems: Problems) -> Plan:
    checklist.run(checklist.REMOVE, cluster, problems)
    assert cluster.stored
    if not request.nodes:
        problems.refuse("Name the host to remove, with -e node=NAME.")
    request.require_confirmation(cluster.stored.name, DEED, problems)
    members = cluster.members
    leavers = list({each.name: each for word in request.nodes for each in [_leaver(cluster, members, word)]}.values())
    _check_names(cluster, request, leavers, problems)
    rest = _without(cluster, leavers, problems)
    api = next((host for host in rest.serving if host.has_all_keys), None)
    if not api:
        problems.refuse(
            "No other control-plane host has a ready API server, and a cluster cannot lose its last. "
            "Add or mend one with cluster.yml first or, to end the cluster, use reset."
        )
    _check_quorum(rest, members, leavers, problems)
    _check_those_that_stay(cluster, rest, problems)
    problems.stop_if_any()
    assert api
    plan = Plan(problems, api=api.name)
    _through_the_api(cluster, rest, api, leavers, plan)
    pending = _on_those_that_stay(rest, leavers, plan)
    for host in (each.host for each in leavers if each.host and each.host.in_reach):
        own = Member(rest.binary("etcd", "etcdctl"), host.client_url) if host.part("etcd").healthy else None
        units = UNITS if host.seen.record else []
        plan[steps.REMOVAL_WITHDRAW][host.name] = {"units": units, "member": asdict(own) if own else None}
        plan[steps.CLEAN][host.name] = reset.cleaning(host, deletes_data=False)
    if any(each.host.part("backup").digest for each in leavers if each.host and each.host.in_reach):
        plan[steps.REMOVAL_BACKUP] = _newer_backup(rest)
    for order in plan[steps.CLEAN].values():
        for maker in plan[steps.REMOVAL_BACKUP]:
            order.update(expects_backup=True, newer_backup=steps.REMOVAL_BACKUP.result(maker, "label"))
    names = [each.name for each in leavers]
    silent = [host.name for host in cluster.hosts if host.name in request.in_limit and not host.observation]
    plan.intro, plan.complete = [f"To leave {rest.record.name}: {listed(names)}."], set(silent) <= set(names)
    plan.summary = _summary(leavers, pending, [name for name in silent if name not in names])
    return plan


def _leaver(cluster: Cluster, members: list[dict[str, Any]], word: str) -> Leaver:
    host = find(cluster, word)
    if host:
        address = host.address
        marks = {host.member_name.lower(), host.part("etcd").facts.get("peer_url", host.peer_url)}
        node_name = host.part("kubelet").facts.get("node_name", host.node_name)
    else:
        node_name = word.lower()
        recorded = {name.lower(): address for name, address in unlisted(cluster).items()}
        address = recorded.get(node_name) or (cluster.live_nodes or {}).get(node_name, {}).get("address", "")
        marks = {node_name, f"https://{address}:2380"}
    member = next((each for each in members if marks & {each["name"].lower(), each["peer_url"]}), None)
    address = address or (urlsplit(member["peer_url"]).hostname if member else "") or ""
    return Leaver(host.name if host else word, host, node_name, member, address)


def _check_names(cluster: Cluster, request: Request, leavers: list[Leaver], problems: Problems) -> None:
    known = sorted({*(host.name for host in cluster.hosts), *(cluster.live_nodes or ()), *unlisted(cluster)})
    refuse_misnamed(cluster, [each.host for each in leavers if each.host], problems)
    staying = [host for host in cluster.hosts if all(host is not each.host for each in leavers)]
    for each in leavers:
        if not (each.host or each.member or each.node_name in map(str.lower, known)):
            problems.refuse(f"node is {each.name}, which is no host, Node or etcd member. Name one of {listed(known)}.")
        elif each.host and each.name not in request.in_limit:
            problems.refuse("node names it, but it is outside the limit. Leave out --limit.", each.name)
        elif owner := next((h for h in staying if each.member and h.peer_url == each.member["peer_url"]), None):
            problems.refuse(f"node is {each.name}, which is the etcd member of {owner.name}. Name that host.")
        elif owner := next((h for h in staying if h.node_name == each.node_name), None):
            problems.refuse(f"node is {each.name}, which is the Node of {owner.name}. Name that host.")
    if len(servers := [each.name for each in leavers if each.member]) > 1:
        problems.refuse("They are members of etcd, which leave one at a time. Name one in each run.", *servers)


def _without(cluster: Cluster, leavers: list[Leaver], problems: Problems) -> Cluster:
    """By the hosts' record and not the inventory's: a removal is to upgrade nothing, and to add no host."""
    assert cluster.stored
    names, stored = {each.name for each in leavers}, cluster.stored
    hosts = [
        host
        for host in fencing.decide(cluster, problems)[0].hosts
        if host.name not in names and (cluster.is_current(host) or not host.observation)
    ]
    # An address that a staying host has taken over is that host's.
    gone = {each.address for each in leavers}.difference(host.address for host in hosts)
    servers = {name: address for name, address in stored.servers.items() if name not in names and address not in gone}
    record = replace(stored, servers=servers, fixed={**stored.fixed, ETCD_PREFIX: cluster.etcd_prefix})
    return Cluster(hosts, stored if record == stored else replace(record, revision=stored.revision + 1))


def _check_those_that_stay(cluster: Cluster, rest: Cluster, problems: Problems) -> None:
    """The balancers are about to be written from this inventory."""
    for host in (host for host in rest.hosts if host.observation):
        machines.check_settled(host, problems)
    lacking = rest.record.servers.keys() - {host.name for host in cluster.hosts}
    working = {node["address"] for node in (rest.live_nodes or {}).values() if node.get("ready") == "True"}
    if missing := sorted(name for name in lacking if rest.record.servers[name] in working):
        problems.refuse("It is a working server that the inventory lacks. Put it back.", *missing)


def _check_quorum(rest: Cluster, members: list[dict[str, Any]], leavers: list[Leaver], problems: Problems) -> None:
    voters = {member["peer_url"] for member in members if not member["is_learner"]}
    for each in (each for each in leavers if each.member and each.member["peer_url"] in voters):
        healthy = [host.name for host in rest.healthy_members if host.peer_url in voters]
        if not Quorum(len(voters)).after_a_removal.is_met_by(len(healthy)):
            problems.refuse(
                f"Without it, {len(healthy)} of etcd's {len(voters) - 1} members would be healthy, which is no quorum. "
                "First mend the others or add one with cluster.yml, or remove those that are dead.",
                each.name,
            )


def _through_the_api(cluster: Cluster, rest: Cluster, api: Host, leavers: list[Leaver], plan: Plan) -> None:
    runner = next(host.name for host in (api, *cluster.hosts) if host.in_reach)
    live, url = rest.live_nodes or {}, rest.local_api_url
    drains = [
        Drain(
            url,
            each.node_name,
            REMOVAL,
            (each.host or api).settings.kube_drain_timeout,
            dead=live[each.node_name].get("ready") != "True" or bool(each.host and not each.host.observation),
        )
        for each in leavers
        if each.node_name in live
    ]
    plan[steps.REMOVAL_DRAIN][runner] = {"nodes": list(map(asdict, drains))}
    plan[steps.REMOVAL_FORGET][runner] = {
        "url": url,
        "nodes": [each.node_name for each in leavers],
        "members": [each.member["peer_url"] for each in leavers if each.member],
        "endpoints": [host.client_url for host in rest.healthy_members],
        "etcdctl": rest.binary("etcd", "etcdctl"),
        "timeout": rest.settings.kube_wait_timeout,
    }
    if rest.settings.kubeconfig_localhost:
        plan[steps.REMOVAL_KUBECONFIG][runner] = api_host.kubeconfig(rest, api, live=True)


def _on_those_that_stay(rest: Cluster, leavers: list[Leaver], plan: Plan) -> list[str]:
    """Only what restarts nothing. Returns the hosts that need a run of cluster.yml for the rest."""
    gone = {each.node_name for each in leavers}
    ranges = {name: own for name, own in bridge.node_ranges(rest, plan.problems).items() if name not in gone}
    tracer = change_reasons.Tracer(rest, ranges)
    pending = []
    for host in (host for host in rest.hosts if host.observation):
        by_role = tracer.traced(host)
        # The timers do without their list of members being current, and other changes to them are not this run's.
        timers = [part for part in by_role["timers"] if change_reasons.has_same_settings(host, part)]
        gentle = [part for part in (*by_role["node"][:-1], *timers) if host.part(part.name).digest]
        if host.in_reach and work.need(host, gentle):
            plan[steps.REMOVAL_UPDATE][host.name] = work.converging(host, gentle)
        if host.in_reach and host.seen.record != rest.record:
            plan[steps.REMOVAL_RECORD][host.name] = asdict(rest.record)
        if (
            work.need(host, by_role["control_plane"])
            or timers != by_role["timers"]
            or (work.need(host, gentle) and not host.in_reach)
        ):
            pending.append(host.name)
    return pending


def _newer_backup(rest: Cluster) -> dict[str, dict[str, Any]]:
    """With it, the host that leaves can give up its own, which hold the cluster's keys."""
    caution = "The backups on the host that leaves are kept."
    return {h.name: {**backups.on_host(rest, h, "removal"), "caution": caution} for h in rest.backup_makers[:1]}


def _summary(leavers: list[Leaver], pending: list[str], silent: list[str]) -> list[str]:
    lists = {
        "Removed: {}.": [each.name for each in leavers],
        "Take out of the inventory, or cluster.yml adds it again: {}.": [each.name for each in leavers if each.host],
        "Not cleaned, and still holding credentials of the cluster: {}. Wipe it before it comes back.": [
            each.name for each in leavers if not (each.host and each.host.in_reach)
        ],
        "In need of a run of cluster.yml: {}.": pending,
        "Did not answer, so this run ends as failed: {}.": silent,
    }
    return [sentence.format(listed(names)) for sentence, names in lists.items() if names]
