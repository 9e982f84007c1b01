"""The plan of a restore once its backup is open: up to one member of etcd and one API server."""

from __future__ import annotations

import secrets
from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

from ....module_utils.backup import labels
from ....module_utils.backup.config import Binaries
from ....module_utils.errors import Failure
from ....module_utils.host.part import Part
from ....module_utils.record import COMMITTED, ClusterRecord
from ....module_utils.restore import verification
from ....module_utils.restore.state import Intent
from ...checks import machines
from ...cluster import fencing, keyring
from ...cluster.membership import Membership
from ...cluster.spec import Cluster, Host
from ...cluster.survey import Survey
from ...components import change_reasons, work
from ...components.assembly import ByRole
from ...components.control_plane import APISERVER, COMPONENTS, CONTROLLER_MANAGER, SCHEDULER
from ...phases import backups, etcd, steps
from ...phases.plan import Plan
from ...problems import Problems, listed
from . import data_versions, safety, sources
from .safety import Request


def taking_part(cluster: Cluster) -> list[Host]:
    """The servers, and the hosts that were servers once and may still run as such."""
    return [
        host
        for host in cluster.hosts
        if host.in_reach and (host.is_server or host.part("etcd").digest or host.part(APISERVER).digest)
    ]


def fresh(
    found: Survey, request: Request, seed: str, source: str, opened: Mapping[str, Any], seen: sources.Seen
) -> Plan:
    problems, hosts = found.problems, found.cluster.hosts
    made_from = ClusterRecord(**opened["cluster"]) if opened["cluster"] else None
    before = request.known or made_from
    if not before:
        raise Failure(
            f"Nothing was changed, because {source} is a bare snapshot, which holds no keys, and no host has them. "
            "Restore a backup's .tar."
        )
    # A survivor's backup only brings the keys.
    wanted = data_versions.fitting(before, made_from if made_from and not request.member else before, hosts, problems)
    lost = safety.fenced(found.cluster, request, before.servers, problems)
    problems.stop_if_any()
    if made_from:
        verification.require_fit(made_from, wanted.fixed)
    offered = [each.label for each in sources.offered(found.cluster, request, seen) if each.label]
    generation = labels.next_generation(offered, [before, made_from or before])
    # The keys may be of any phase of a rotation. Each set works as it is, so none is under way afterwards.
    wanted = replace(wanted, adoption=wanted.adoption and COMMITTED)
    cluster = _in_reach(hosts, replace(wanted, generation=generation, etcd_token=secrets.token_hex(8), rotation={}))
    record = cluster.record
    intent = Intent(record, seed, request.words, source, lost)
    plan = _plan(cluster, intent, opened["size"], problems)
    if safety.is_over_a_working_cluster(found.cluster, request) and not request.skips_backup:
        plan[steps.RESTORE_BACKUP] = backups.way_back(found.cluster, labels.BEFORE_RESTORE, problems)
    plan[steps.RESTORE_PREPARE][seed]["proof"] = {
        "intent": asdict(intent),
        "programs": asdict(Binaries.installed(record.versions)),
        "revisions": [each["revision"] for each in seen.values()],
    }
    return plan


def resumed(found: Survey, request: Request, intent: Intent) -> Plan:
    assert request.known
    hosts = found.cluster.hosts
    cluster = _in_reach(hosts, data_versions.pinned(request.known, hosts, intent.record.versions, found.problems))
    plan = _plan(cluster, intent, 0, found.problems)
    # It may be a member by now. cluster.yml looks before it joins one.
    plan[steps.RESTORE_JOIN] = {}
    for order in plan[steps.RESTORE_BEGIN].values():
        order["intent"] = asdict(intent)
    return plan


def _second_member(cluster: Cluster, seed: str, parts: Mapping[str, ByRole]) -> dict[str, Any]:
    """etcd takes the third only five seconds after the second, so this one joins ahead of cluster.yml."""
    first, *others = sorted((host for host in cluster.etcd if host.in_reach), key=lambda host: host.name != seed)
    members = Membership(keepers=[first], blank=others)
    return {
        host.name: {"join": etcd.member_order(cluster, members, host, parts[host.name]["etcd"])} for host in others[:1]
    }


def _in_reach(hosts: list[Host], record: ClusterRecord) -> Cluster:
    """The restored cluster has no other servers."""
    staying = {host.name for host in hosts if host.is_server and host.in_reach}
    record = replace(record, servers={name: address for name, address in record.servers.items() if name in staying})
    return fencing.without(
        Cluster(hosts, record), [host.name for host in hosts if host.is_server and not host.in_reach]
    )


def _plan(cluster: Cluster, intent: Intent, size: int, problems: Problems) -> Plan:
    plan = Plan(problems, facts={"versions": data_versions.as_settings(cluster.versions)})
    servers = [host for host in taking_part(cluster) if host.is_server]
    seed = next(host for host in servers if host.name == intent.seed)
    tracer = change_reasons.Tracer(cluster, {})
    parts = {host.name: tracer.traced(host) for host in servers}
    for host in taking_part(cluster):
        # One that has this restore's record was stopped by an earlier run, and what runs there now is new.
        is_renewed = host.seen.record and host.seen.record.etcd_token == intent.record.etcd_token
        if not is_renewed and any(host.part(name).digest for name in ("etcd", *COMPONENTS)):
            plan[steps.RESTORE_HALT][host.name] = {}
    for host in servers:
        own = [part for role in parts[host.name].values() for part in role]
        machines.check_ports(host, own, problems)
        data_dir = host.settings.etcd_data_dir if host.is_etcd else ""
        downloads = [each for part in own if not work.is_staged(host, part) for each in part.downloads]
        if host is seed and not host.is_control_plane:
            downloads.append(cluster.download(APISERVER, host))
        system = parts[host.name]["host"]
        staged = [Part("restore", downloads=downloads)]
        runtime = [] if host.part("containerd").digest else parts[host.name]["containerd"]
        order = work.converging(host, [*(system if work.need(host, system) else ()), *runtime], staged=staged)
        plan[steps.RESTORE_PREPARE][host.name] = {
            "converge": order,
            "data_dir": data_dir,
            "size": size,
            "proof": None,
            "keys": "",
        }
        plan[steps.RESTORE_BEGIN][host.name] = {
            "receivers": {},
            "intent": steps.RESTORE_PREPARE.result(seed.name, "intent"),
        }
        # A host that has left the group etcd holds old data too.
        old_data = data_dir or host.part("etcd").facts.get("data_dir", "")
        credentials = work.converging(host, parts[host.name]["pki"])
        plan[steps.RESTORE_ADOPT][host.name] = {
            "record": asdict(cluster.record),
            "data_dir": old_data,
            "converge": credentials,
            "keys": steps.RESTORE_BEGIN.result(seed.name, "sealed", host.name),
            "seed": None,
        }
        plan[steps.RESTORE_FINISH][host.name] = {"host": host.name, "data_dir": old_data}
    plan[steps.RESTORE_BEGIN][seed.name]["receivers"] = {
        host.name: {"names": list(keyring.needed(host)), "transport_key": host.seen.transport_key} for host in servers
    }
    plan[steps.RESTORE_ADOPT][seed.name]["seed"] = {
        "name": seed.member_name,
        "peer_url": seed.peer_url,
        "data_dir": seed.settings.etcd_data_dir,
        "etcdutl": cluster.binary("etcd", "etcdutl"),
        "member": sources.member(cluster, seed, cluster.record),
        "converge": work.converging(seed, parts[seed.name]["etcd"]),
    }
    plan[steps.RESTORE_JOIN] = _second_member(cluster, seed.name, parts)
    _through_the_api(cluster, intent, seed, parts, plan)
    plan.summary = [f"Restored {intent.source}, as generation {intent.record.generation} of {cluster.record.name}."]
    if intent.fenced:
        plan.summary.append(
            f"Fenced, and left as they are: {listed(sorted(intent.fenced))}. Wipe them, or if they are in the "
            "inventory, start them and run cluster.yml."
        )
    return plan


def _through_the_api(
    cluster: Cluster, intent: Intent, seed: Host, parts: Mapping[str, Mapping[str, list[Part]]], plan: Plan
) -> None:
    servers = [host for host in cluster.control_plane if host.in_reach]
    common = {"url": cluster.local_api_url, "nodes": [host.node_name for host in cluster.nodes]}
    addresses = sorted(set(intent.fenced.values()) - {host.address for host in servers})
    plan[steps.RESTORE_SETTLE][servers[0].name] = {
        **common,
        "addresses": addresses,
        "timeout": cluster.settings.kube_wait_timeout,
    }
    plan.facts["lost_addresses"] = addresses
    led = any(
        host.part(name).running and host.name not in plan[steps.RESTORE_HALT]
        for host in servers
        for name in (CONTROLLER_MANAGER, SCHEDULER)
    )
    # An API server with a member of its own asks no other.
    api = seed if seed.is_control_plane else next((host for host in servers if not host.is_etcd), None)
    if api and not led:
        server = [part for part in parts[api.name]["control_plane"] if part.name == APISERVER]
        tidy = {
            **common,
            "converge": work.converging(api, server),
            "enrolled": {host.node_name: host.name for host in cluster.nodes if host.in_reach and host.seen.enrolled},
        }
        plan[steps.RESTORE_TIDY][api.name] = {"tidy": tidy}
