"""The plan of a restore once its backup is open: up to one member of etcd and one API server."""

from __future__ import annotations

import secrets
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import asdict, replace
from functools import partial
from typing import Any

from ...module_utils.backup import labels, opening
from ...module_utils.backup.config import Programs
from ...module_utils.backup.intent import Intent
from ...module_utils.errors import Failure
from ...module_utils.host.part import Part
from ...module_utils.record import ClusterRecord
from ..parts.control_plane import APISERVER, COMPONENTS, CONTROLLER_MANAGER, SCHEDULER
from ..problems import Problems, listed
from ..spec import Cluster, Host
from ..survey import Survey
from . import (
    causes,
    fencing,
    keyring,
    preflight,
    restore_request,
    restore_source,
    restore_versions,
    server_steps,
    way_back,
    work,
)
from .draft import Steps
from .membership import Membership
from .plan import parts_of
from .restore_request import Request


def taking_part(cluster: Cluster) -> list[Host]:
    """The servers, and the hosts that were servers once and may still run as such."""
    return [
        host
        for host in cluster.hosts
        if host.in_reach and (host.is_server or host.part("etcd").digest or host.part(APISERVER).digest)
    ]


def fresh(
    found: Survey, request: Request, seed: str, source: str, opened: Mapping[str, Any], seen: restore_source.Seen
) -> dict[str, Any]:
    problems, hosts = found.problems, found.cluster.hosts
    made_from = ClusterRecord(**opened["cluster"]) if opened["cluster"] else None
    before = request.known or made_from
    if not before:
        raise Failure(
            f"Nothing was changed, because {source} is a bare snapshot, which holds no keys, and no host has them. "
            "Restore a backup's .tar."
        )
    # A survivor's backup only brings the keys.
    wanted = restore_versions.fitting(
        before, made_from if made_from and not request.member else before, hosts, problems
    )
    lost = restore_request.fenced(found.cluster, request, before.servers, problems)
    problems.stop_if_any()
    if made_from:
        opening.require_fit(made_from, wanted.fixed)
    offered = [each.label for each in restore_source.offered(found.cluster, request, seen) if each.label]
    generation = labels.next_generation(offered, [before, made_from or before])
    # The keys may be of any phase of a rotation. Each set works as it is, so none is under way afterwards.
    cluster = _in_reach(hosts, replace(wanted, generation=generation, etcd_token=secrets.token_hex(8), rotation={}))
    record = cluster.record
    intent = Intent(record, seed, request.words, source, lost)
    plan = _plan(cluster, intent, opened["size"], problems)
    if restore_request.is_over_a_working_cluster(found.cluster, request) and not request.skips_backup:
        plan["steps"]["backup"] = way_back.plan(found.cluster, labels.BEFORE_RESTORE, problems)
    plan["steps"]["prepare"][seed]["proof"] = {
        "intent": asdict(intent),
        "programs": asdict(Programs.installed(record.versions)),
        "revisions": [each["revision"] for each in seen.values()],
    }
    return plan


def resumed(found: Survey, request: Request, intent: Intent) -> dict[str, Any]:
    assert request.known
    hosts = found.cluster.hosts
    cluster = _in_reach(hosts, restore_versions.pinned(request.known, hosts, intent.record.versions, found.problems))
    plan = _plan(cluster, intent, 0, found.problems)
    # It may be a member by now. cluster.yml looks before it joins one.
    plan["steps"]["join"] = {}
    return {**plan, "intent": asdict(intent)}


def _second_member(cluster: Cluster, seed: str, parts: Mapping[str, causes.ByRole]) -> dict[str, Any]:
    """etcd takes the third only five seconds after the second, so this one joins ahead of cluster.yml."""
    first, *others = sorted((host for host in cluster.etcd if host.in_reach), key=lambda host: host.name != seed)
    members = Membership(keepers=[first], blank=others)
    return {
        host.name: server_steps.member_order(cluster, members, host, parts[host.name]["etcd"]) for host in others[:1]
    }


def _in_reach(hosts: list[Host], record: ClusterRecord) -> Cluster:
    """The restored cluster has no other servers."""
    staying = {host.name for host in hosts if host.is_server and host.in_reach}
    record = replace(record, servers={name: address for name, address in record.servers.items() if name in staying})
    return fencing.without(
        Cluster(hosts, record), [host.name for host in hosts if host.is_server and not host.in_reach]
    )


def _plan(cluster: Cluster, intent: Intent, size: int, problems: Problems) -> dict[str, Any]:
    steps: Steps = defaultdict(dict)
    servers = [host for host in taking_part(cluster) if host.is_server]
    seed = next(host for host in servers if host.name == intent.seed)
    tracer = causes.Tracer(cluster, partial(parts_of, seats={}))
    parts = {host.name: tracer.traced(host) for host in servers}
    for host in taking_part(cluster):
        # One that has this restore's record was stopped by an earlier run, and what runs there now is new.
        is_renewed = host.seen.record and host.seen.record.etcd_token == intent.record.etcd_token
        if not is_renewed and any(host.part(name).digest for name in ("etcd", *COMPONENTS)):
            steps["halt"][host.name] = {}
    for host in servers:
        own = [part for role in parts[host.name].values() for part in role]
        preflight.check_ports(host, own, problems)
        data_dir = host.settings.etcd_data_dir if host.is_etcd else ""
        downloads = [each for part in own if not work.is_staged(host, part) for each in part.downloads]
        if host is seed and not host.is_control_plane:
            downloads.append(cluster.download(APISERVER, host))
        system = parts[host.name]["host"]
        staged = [Part("restore", downloads=downloads)]
        runtime = [] if host.part("containerd").digest else parts[host.name]["containerd"]
        order = work.converging(host, [*(system if work.need(host, system) else ()), *runtime], staged=staged)
        steps["prepare"][host.name] = {"converge": order, "data_dir": data_dir, "size": size, "proof": None}
        steps["begin"][host.name] = {"receivers": {}}
        # A host that has left the group etcd holds old data too.
        old_data = data_dir or host.part("etcd").facts.get("data_dir", "")
        credentials = work.converging(host, parts[host.name]["pki"])
        steps["adopt"][host.name] = {
            "record": asdict(cluster.record),
            "data_dir": old_data,
            "converge": credentials,
            "seed": None,
        }
        steps["finish"][host.name] = {"host": host.name, "data_dir": old_data}
    steps["begin"][seed.name]["receivers"] = {
        host.name: {"names": list(keyring.needed(host)), "transport_key": host.seen.transport_key} for host in servers
    }
    steps["adopt"][seed.name]["seed"] = {
        "name": seed.member_name,
        "peer_url": seed.peer_url,
        "data_dir": seed.settings.etcd_data_dir,
        "etcdutl": cluster.program("etcd", "etcdutl"),
        "member": restore_source.member(cluster, seed, cluster.record),
        "converge": work.converging(seed, parts[seed.name]["etcd"]),
    }
    steps["join"] = _second_member(cluster, seed.name, parts)
    _through_the_api(cluster, intent, seed, parts, steps)
    summary = [f"Restored {intent.source}, as generation {intent.record.generation} of {cluster.record.name}."]
    if intent.fenced:
        summary.append(
            f"Fenced, and left as they are: {listed(sorted(intent.fenced))}. Wipe them, or if they are in the "
            "inventory, start them and run cluster.yml."
        )
    return {"steps": dict(steps), "summary": summary, "versions": restore_versions.as_settings(cluster.versions)}


def _through_the_api(
    cluster: Cluster, intent: Intent, seed: Host, parts: Mapping[str, Mapping[str, list[Part]]], steps: Steps
) -> None:
    servers = [host for host in cluster.control_plane if host.in_reach]
    common = {"url": cluster.local_api_url, "nodes": [host.node_name for host in cluster.nodes]}
    addresses = sorted(set(intent.fenced.values()) - {host.address for host in servers})
    steps["settle"][servers[0].name] = {**common, "addresses": addresses, "timeout": cluster.settings.kube_wait_timeout}
    led = any(
        host.part(name).running and host.name not in steps["halt"]
        for host in servers
        for name in (CONTROLLER_MANAGER, SCHEDULER)
    )
    # An API server with a member of its own asks no other.
    api = seed if seed.is_control_plane else next((host for host in servers if not host.is_etcd), None)
    if api and not led:
        server = [part for part in parts[api.name]["control_plane"] if part.name == APISERVER]
        steps["tidy"][api.name] = {
            **common,
            "converge": work.converging(api, server),
            "enrolled": {host.node_name: host.name for host in cluster.nodes if host.in_reach and host.seen.enrolled},
        }
