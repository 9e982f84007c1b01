"""The plan of `cluster.yml`: for each step, the hosts that take part and the arguments of each."""

from __future__ import annotations

import json
import secrets
import string
from collections import defaultdict
from collections.abc import Callable, Collection
from dataclasses import asdict, replace
from typing import Any

from ...module_utils.etcd import member
from ...module_utils.host.converging import Gate
from ...module_utils.host.part import Part
from ...module_utils.kube.approval import Applicant
from ...module_utils.record import FORMED, FORMING
from ..addons import registry
from ..parts import backup, bridge, containerd, control_plane, etcd, node, pki
from ..parts import host as host_parts
from ..problems import Problems, listed
from ..spec import Cluster, Host
from . import addressing, keyring, membership, preflight, work
from .work import Need

ROLES = ("host", "containerd", "pki", "etcd", "control_plane", "node", "addons")
# These prepare a machine, and need no cluster.
MACHINE_ROLES = frozenset(("host", "containerd"))
PREREQUISITES = {
    "pki": ("host",),
    "etcd": ("host", "pki"),
    "control_plane": ("host", "pki", "etcd"),
    "node": ("host", "containerd", "pki", "control_plane"),
}
Steps = dict[str, dict[str, Any]]


def parts_of(cluster: Cluster, host: Host, seats: dict[str, bridge.Seat]) -> dict[str, list[Part]]:
    """All that belongs on a host, by role."""
    network = [bridge.part(host, seats)] if host.is_node and host.node_name in seats else []
    return {
        "host": host_parts.parts(cluster, host),
        "containerd": containerd.parts(cluster, host),
        "pki": pki.parts(cluster, host),
        "etcd": etcd.parts(cluster, host),
        "control_plane": control_plane.parts(cluster, host),
        # Set up by the role control_plane, but in a step of its own, which restarts no component.
        "backup": backup.parts(cluster, host),
        "node": [node.balancer(cluster, host), *network, node.kubelet(cluster, host)] if host.is_node else [],
    }


class Planner:
    def __init__(self, cluster: Cluster, roles: Collection[str], problems: Problems) -> None:
        self.cluster, self.roles, self.problems = cluster, roles, problems
        self.steps: Steps = defaultdict(dict)
        self.notes: list[str] = []
        self.hosts = [host for host in cluster.hosts if host.in_reach]
        self.clustered = not MACHINE_ROLES.issuperset(roles)
        preflight.check(cluster, problems)
        addressing.check(cluster, problems)
        self.members = membership.decide(cluster, problems) if self.clustered else membership.Membership()
        self.handover = keyring.decide(cluster, problems) if self.clustered else keyring.Handover()
        if "control_plane" in roles:
            backup.check(cluster.settings, problems)
        if "addons" in roles:
            registry.check(cluster, problems)

    def plan(self, template: Callable[[str], str]) -> Steps:
        cluster = self.cluster
        sound = not self.problems.errors
        self.seats = (
            bridge.seats(cluster, self.problems) if sound and cluster.settings.kube_network_plugin == "bridge" else {}
        )
        described = (host for host in cluster.hosts if host.observation and host.interface)
        self.parts = {host.name: parts_of(cluster, host, self.seats) for host in described}
        for host in (host for host in self.hosts if host.name in self.parts):
            self._check_host(host)
        self.problems.stop_if_any()
        self._machines()
        if self.clustered:
            self.steps["reach"] = addressing.probes(cluster)
        for role, decide in (("pki", self._pki), ("etcd", self._etcd), ("control_plane", self._control_plane)):
            if role in self.roles:
                decide()
        if {"node", "addons"}.intersection(self.roles):
            self._through_the_api(template)
        self._note_the_rest()
        self.problems.stop_if_any()
        return {step: orders for step, orders in self.steps.items() if orders}

    def _check_host(self, host: Host) -> None:
        parts = self.parts[host.name]
        preflight.check_ports(
            host, [part for role in parts if role in self.roles for part in parts[role]], self.problems
        )
        lacking = {
            needed
            for role in self.roles
            for needed in (PREREQUISITES.get(role, ()) if parts.get(role) else ())
            if needed not in self.roles
            and (
                any(not host.part(part.name).digest for part in parts[needed])
                or (needed == "pki" and not self.cluster.is_current(host))
                or (needed == "etcd" and self.cluster.record.state == FORMING)
            )
        }
        if lacking:
            first = ", ".join(role for role in ROLES if role in lacking)
            self.problems.refuse(f"It still lacks {first}. Add those to the tags or roles, or run all.", host.name)

    def _assign(self, role: str, host: Host, gates: dict[str, Gate] | None = None) -> None:
        parts = self.parts[host.name][role]
        if (need := work.need(host, parts)) != Need.NOTHING:
            self.steps[f"{role}_{need.name.lower()}"][host.name] = work.converging(host, parts, gates)

    def _sick_first(self, role: str, hosts: list[Host]) -> list[Host]:
        return sorted(hosts, key=lambda host: work.is_healthy(host, self.parts[host.name][role]))

    def _machines(self) -> None:
        for host in self.hosts:
            for role, parts in self.parts[host.name].items():
                if role in self.roles and role in MACHINE_ROLES:
                    self._assign(role, host)
                if (
                    role in self.roles
                    and host.name not in self.steps[f"{role}_start"]
                    and (order := work.staging(host, parts))
                ):
                    self.steps[f"{role}_stage"][host.name] = order

    def _pki(self) -> None:
        record, handover = self.cluster.record, self.handover
        for host in self.hosts:
            if host.seen.record != record:
                self.steps["claim"][host.name] = asdict(record)
            self._assign("pki", host)
            if host.is_server and (host.name in handover.wishes or handover.makes):
                self.steps["pki_start"][host.name] = work.converging(host, self.parts[host.name]["pki"])
        if handover.donor and (handover.makes or handover.wishes):
            given = self.cluster.settings.kube_encryption_key
            keys = {host.name: host.seen.transport_key for host in self.hosts}
            self.steps["keys_accept"] = dict(handover.wishes)
            self.steps["keys_offer"][self.hosts[0].name] = {
                "donor": handover.donor.name,
                "make": handover.makes,
                "encryption_key": work.seal(handover.donor, given.encode()) if given and handover.makes else "",
                "receivers": {
                    name: {"names": wish, "transport_key": keys[name]} for name, wish in handover.wishes.items()
                },
            }

    def _etcd(self) -> None:
        members, record = self.members, self.cluster.record
        for host in members.founders:
            self.steps["etcd_found"][host.name] = self._member_order(host)
        for host in self.hosts if members.founders else ():
            self.steps["formed"][host.name] = asdict(replace(record, state=FORMED))
        keepers = [host for host in members.keepers if host.in_reach]
        for host in self._sick_first("etcd", keepers):
            peers = {peer.name: etcd.probe(peer) for peer in self.cluster.etcd if peer is not host}
            # The hosts that join come before the healthy ones that restart.
            voters = max(
                members.voters, len(members.keepers) + sum(h.in_reach for h in members.learners + members.blank)
            )
            self._assign("etcd", host, {"etcd": Gate(peers, voters // 2 + 1)} if voters > 2 else None)
            if voters <= 2 and host.name in self.steps["etcd_roll"]:
                self.problems.warn("etcd has too few members to restart one unnoticed: the API will pause.", host.name)
        joining = [host for host in (*members.learners, *members.blank) if host.in_reach]
        self.steps["etcd_join"] = {host.name: self._member_order(host) for host in joining}
        sick = [host.name for host in keepers if host.name in self.steps["etcd_roll"] and not host.part("etcd").healthy]
        self.steps["etcd_in_turn"] = dict.fromkeys([*sick, *self.steps["etcd_join"], *self.steps["etcd_roll"]])

    def _member_order(self, host: Host) -> dict[str, Any]:
        members = self.members
        order = member.Order(
            part=self.parts[host.name]["etcd"][0],
            token=self.cluster.record.etcd_token,
            founders={founder.member_name: founder.peer_url for founder in members.founders},
            endpoints=[keeper.client_url for keeper in members.keepers],
            blank=[mark for each in members.blank if each.in_reach for mark in (each.member_name, each.peer_url)],
            etcdctl=self.cluster.program("etcd", "etcdctl"),
            timeout=host.settings.kube_wait_timeout,
        )
        return asdict(order)

    def _control_plane(self) -> None:
        servers = self.cluster.control_plane
        for host in self._sick_first("control_plane", [host for host in servers if host.in_reach]):
            peers = {peer.name: control_plane.probe(peer.api_url) for peer in servers if peer is not host}
            self._assign("control_plane", host, {control_plane.APISERVER: Gate(peers, 1)} if peers else None)
            self._assign("backup", host)
            if not peers and host.name in self.steps["control_plane_roll"]:
                self.problems.warn(
                    "It is the only control-plane host: the API pauses if its server restarts.", host.name
                )

    def _through_the_api(self, template: Callable[[str], str]) -> None:
        cluster = self.cluster
        ready = [host for host in cluster.control_plane if cluster.is_current(host) and host.seen.nodes is not None]
        starting = [host for host in cluster.control_plane if host.in_reach and "control_plane" in self.roles]
        # One inside the limit has this run's programs.
        api = next(iter([*(host for host in ready if host.in_reach), *starting, *ready]), None)
        if not api:
            self.problems.refuse("No API server is ready. Run cluster.yml without --tags and --limit.")
            return
        runner = api if api.in_reach else self.hosts[0]
        timeout = cluster.settings.kube_wait_timeout
        common = {"url": cluster.local_api_url, "timeout": timeout, "live": api in ready}
        self.steps["api"][runner.name] = api.name
        nodes = [host for host in self.hosts if host.is_node and ("node" in self.roles or host.seen.enrolled)]
        if "node" in self.roles:
            self._nodes(nodes, api, runner, common)
        if "addons" in self.roles:
            order = work.seal(api, json.dumps(registry.order(cluster, template)).encode())
            self.steps["addons"][runner.name] = {"order": order, "live": api in ready}
            networked = cluster.settings.kube_network_plugin != "none"
            name = f"kubernetes.default.svc.{cluster.settings.dns_domain}"
            dns = {"server": cluster.dns_address, "name": name, "address": cluster.api_service_address}
            checks = (
                {"nodes": [host.node_name for host in nodes], "dns": dns} if networked else {"nodes": [], "dns": {}}
            )
            self.steps["verify"][runner.name] = {**common, **checks}
            if cluster.settings.kubeconfig_localhost:
                self.steps["kubeconfig"][runner.name] = {**_kubeconfig(cluster, api), "live": api in ready}
            self.notes += registry.notes(cluster)

    def _nodes(self, nodes: list[Host], api: Host, runner: Host, common: dict[str, Any]) -> None:
        cluster = self.cluster
        tokens = {host.node_name: _token() for host in nodes if not host.seen.enrolled}
        for host in self._sick_first("node", nodes):
            *network, kubelet = self.parts[host.name]["node"]
            if work.need(host, network):
                self.steps["network"][host.name] = work.converging(host, network)
            if token := tokens.get(host.node_name):
                passes = [node.bootstrap_kubeconfig(cluster, token)]
                self.steps["node_start"][host.name] = work.converging(host, [kubelet], passes=passes)
            elif need := work.need(host, [kubelet]):
                self.steps[f"node_{need.name.lower()}"][host.name] = work.converging(host, [kubelet])
        ranges = {name: seat.pod_range for name, seat in self.seats.items()}
        self.steps["register"][runner.name] = {
            **common,
            "nodes": [asdict(node.node_object(host, ranges.get(host.node_name, ""))) for host in nodes],
            "tokens": work.seal(api, json.dumps(tokens).encode()),
        }
        applicants = {
            host.node_name: Applicant(
                host.address,
                host.settings.kubelet_config_extra_args.get("port", addressing.KUBELET_PORT),
                tokens.get(host.node_name, "").partition(".")[0],
                awaited=host.in_reach,
            )
            for host in cluster.nodes
            if host.address
        }
        self.steps["approve"][runner.name] = {**common, "applicants": {n: asdict(a) for n, a in applicants.items()}}

    def _note_the_rest(self) -> None:
        outside = [host for host in self.cluster.hosts if not host.in_reach]
        behind = [
            host.name
            for host in outside
            if host.name in self.parts and any(work.need(host, parts) for parts in self.parts[host.name].values())
        ]
        if behind:
            self.notes.append(f"Outside the limit, and in need of a run: {listed(behind)}.")
        if unread := [host.name for host in outside if not host.observation]:
            self.notes.append(f"Not read, and left as they are: {listed(unread)}.")
        if strangers := sorted(set(self.cluster.live_nodes or ()) - {host.node_name for host in self.cluster.nodes}):
            self.notes.append(f"Nodes that the inventory lacks, left as they are: {listed(strangers)}.")


def _token() -> str:
    return ".".join("".join(secrets.choice(string.ascii_lowercase + string.digits) for _ in range(n)) for n in (6, 16))


def _kubeconfig(cluster: Cluster, api: Host) -> dict[str, Any]:
    """Without a name for the API there is a context for each server, and the current one is known to answer."""
    name, settings = cluster.record.name, cluster.settings
    front = settings.apiserver_loadbalancer_domain_name
    return {
        "directory": settings.artifacts_dir,
        "servers": {
            name: f"https://{front}:{settings.kube_apiserver_port}" if front else api.api_url,
            **{f"{name}-{host.node_name}": host.api_url for host in cluster.control_plane},
        },
    }
