"""The plans of `etcd_backup`, `etcd_stop`, `etcd_start` and `etcd_defrag`."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import asdict, replace
from pathlib import Path

from ...module_utils import layout
from .. import outputs
from ..actions import Action
from ..checks import checklist, servers
from ..cluster import survey
from ..cluster.spec import Cluster, Host
from ..components import backup, work
from ..phases import steps
from ..phases.plan import Orders, Plan
from ..problems import Problems, listed
from ..settings.arguments import EtcdArguments


def decide_backup(action: Action) -> Plan:
    planner = _planner(action, checklist.BACKUP)
    plan = Plan(planner.problems, complete=True)
    plan[steps.BACKUP] = planner.backup()
    for maker in () if action.check else plan[steps.BACKUP]:
        plan[steps.BACKUP_OFFSITE][maker] = {"label": steps.BACKUP.result(maker, "label")}
    plan.facts["witnesses"] = [host.name for host in filter(planner.cluster.is_current, planner.cluster.control_plane)]
    return plan


def decide_stop(action: Action) -> Plan:
    planner = _planner(action, checklist.STOP)
    orders = planner.stop()
    plan = Plan(planner.problems, summary=[f"etcd is stopped on {listed(orders)}."], complete=planner.complete)
    plan[steps.MEMBER_STOP] = orders
    return plan


def decide_start(action: Action) -> Plan:
    planner = _planner(action, checklist.START)
    orders = planner.start()
    plan = Plan(planner.problems, summary=[f"etcd runs on {listed(orders)}."], complete=planner.complete)
    plan[steps.MEMBER_START] = plan[steps.MEMBER_AWAIT] = orders
    return plan


def decide_defrag(action: Action) -> Plan:
    planner = _planner(action, checklist.DEFRAG)
    plan = Plan(planner.problems, complete=True)
    plan[steps.DEFRAG] = planner.defrag()
    return plan


def _planner(action: Action, operation: str) -> Planner:
    found = survey.take(action)
    node = found.arguments(EtcdArguments, destroys=operation == checklist.STOP).node.strip()
    return Planner(operation, found.cluster, node, action.in_limit, found.problems)


class Planner:
    """Each operation returns the hosts that carry it out, with the order of each."""

    def __init__(
        self, operation: str, cluster: Cluster, node: str, in_limit: Collection[str], problems: Problems
    ) -> None:
        self.cluster, self.problems = cluster, problems
        checklist.run(operation, cluster, problems)
        candidates = [host for host in cluster.hosts if host.is_server]
        self.node = next((host for host in candidates if node.lower() in (host.name.lower(), host.node_name)), None)
        if node and not self.node:
            problems.refuse(f"node is {node}. Name one of {listed(host.name for host in candidates)}.")
        elif self.node and not self.node.in_reach:
            problems.refuse("It does not answer, or is outside the limit. Name another node, or none.", self.node.name)
        servers.refuse_misnamed(cluster, [self.node] if self.node else [], problems)
        problems.stop_if_any()
        self.members = [host for host in cluster.hosts if host.is_etcd]
        self.asked = [self.node] if self.node else [host for host in self.members if host.name in in_limit]
        self.holders = [host for host in self.members if cluster.holds_data(host)]
        self.healthy = [host for host in self.holders if host.part("etcd").healthy]
        self.quorum = cluster.quorum
        # Whether the operation is done in full without the hosts that do not answer.
        self.complete = True
        if away := [host.name for host in candidates if not host.observation]:
            problems.warn("It could not be read, and takes no part.", *away)

    def backup(self) -> Orders:
        cluster, node, settings = self.cluster, self.node, self.cluster.settings
        if not settings.remote_store:
            outputs.check_writable("etcd_backup_store", Path(settings.etcd_backup_store), self.problems)
        makers = [node] if node and node.is_control_plane else [h for h in cluster.hosts if h.is_control_plane]
        able = [host for host in makers if host in cluster.backup_makers]
        if not able:
            self.problems.refuse(
                "A backup is made on a control-plane host that answers, is inside the limit and holds the "
                f"cluster's keys. That is not so for {listed(host.name for host in makers)}."
            )
        external = settings.etcd_external_endpoints
        sources = [] if external else self._with_data([node] if node and node.is_etcd else self.holders)
        self.problems.stop_if_any()
        host = max(able, key=lambda each: each in self.healthy)
        sources.sort(key=lambda member: (member not in self.healthy, member is not host))
        endpoints = external or [member.client_url for member in sources]
        config = replace(backup.config(cluster, host, _installed(host)), endpoints=endpoints)
        remote = settings.etcd_backup_rclone_config if settings.remote_store else None
        order = {
            "config": asdict(config),
            "tools": asdict(backup.tools(cluster, host)),
            "proxy": work.sealed_proxy(host),
            "rclone_config": work.seal(host, remote.encode()) if remote else "",
            "local_store": "" if settings.remote_store else settings.etcd_backup_store,
            "purpose": "",
        }
        return {host.name: order}

    def stop(self) -> Orders:
        targets = self._targets()
        left = [host for host in self.healthy if host not in targets]
        # A healthy member has a quorum, perhaps with members that this run has not read and cannot count on.
        if not self.quorum.is_met_by(len(left)) and len(left) < len(self.healthy):
            if self.node and self.quorum.can_spare_one:
                self.problems.refuse(
                    f"Without it, {len(left)} of {self.quorum.voters} members are healthy, and etcd loses its quorum. "
                    "Mend the others first or, to stop every member, leave out node.",
                    self.node.name,
                )
            self.problems.warn("etcd loses its quorum: the API is down until etcd_start. Pods keep running.")
        return {host.name: {"timeout": host.settings.kube_wait_timeout} for host in targets}

    def start(self) -> Orders:
        targets = self._with_data(self._targets())
        running = [host for host in self.holders if host in targets or host.part("etcd").running]
        serves = self.quorum.is_met_by(len(running))
        if not serves:
            self.problems.warn(f"{len(running)} of {self.quorum.voters} members will run, which is no quorum.")
        return {host.name: {"timeout": host.settings.kube_wait_timeout, "serves": serves} for host in targets}

    def defrag(self) -> Orders:
        self._require_members()
        holders = self._with_data(self.holders)
        able = [
            host for host in self.cluster.hosts if host.is_server and host.in_reach and self.cluster.is_current(host)
        ]
        if not able:
            self.problems.refuse("No host of the cluster answers inside the limit.")
        self.problems.stop_if_any()
        order = {
            "etcdctl": layout.binary("etcd", _installed(able[0])["etcd"], "etcdctl"),
            "endpoints": [host.client_url for host in self.healthy or holders],
            "only": [host.member_name for host in self.asked] if self.asked != self.members else [],
        }
        return {able[0].name: order}

    def _require_members(self) -> None:
        if not any(host.is_etcd for host in self.asked):
            self.problems.refuse(
                f"node, or the limit, names no etcd member. Those are {listed(host.name for host in self.members)}."
            )
        self.problems.stop_if_any()

    def _targets(self) -> list[Host]:
        self._require_members()
        self.complete = all(host.in_reach for host in self.asked)
        return [host for host in self.asked if host.in_reach]

    def _with_data(self, hosts: list[Host]) -> list[Host]:
        """A member with data that a restore has undone must neither start nor be backed up."""
        sound = [host for host in hosts if host in self.holders]
        if not sound:
            self.problems.refuse(
                "None of this cluster's present etcd data is there. cluster.yml mends that, or says what does.",
                *(host.name for host in hosts or self.members),
            )
        elif others := [host.name for host in hosts if host not in sound]:
            self.problems.warn("It lacks the present etcd data, and is left out. cluster.yml adds it again.", *others)
        return sound


def _installed(host: Host) -> dict[str, str]:
    """The inventory may already name the versions of an upgrade that is yet to come."""
    assert host.seen.record
    return host.seen.record.versions
