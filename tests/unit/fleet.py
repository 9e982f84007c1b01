"""An inventory and what its hosts would report, for tests of the planner."""

import base64
import copy
import functools
from dataclasses import dataclass, replace

import pytest

from ansible_collections.keelson.k8s.plugins.module_utils import layout, sealing
from ansible_collections.keelson.k8s.plugins.module_utils.errors import Failure
from ansible_collections.keelson.k8s.plugins.module_utils.host import drift
from ansible_collections.keelson.k8s.plugins.module_utils.host.observation import EtcdState, Observation, PartState
from ansible_collections.keelson.k8s.plugins.module_utils.host.part import DAEMONS, digest_of, salvaged
from ansible_collections.keelson.k8s.plugins.module_utils.kube.policies import Policies
from ansible_collections.keelson.k8s.plugins.module_utils.record import FORMED
from ansible_collections.keelson.k8s.plugins.plugin_utils.cluster import hosts, survey
from ansible_collections.keelson.k8s.plugins.plugin_utils.components import bridge
from ansible_collections.keelson.k8s.plugins.plugin_utils.components.assembly import ROLES
from ansible_collections.keelson.k8s.plugins.plugin_utils.operations import cluster as cluster_yml
from ansible_collections.keelson.k8s.plugins.plugin_utils.phases import report
from ansible_collections.keelson.k8s.plugins.plugin_utils.phases.plan import ClusterPlan
from ansible_collections.keelson.k8s.plugins.plugin_utils.phases.steps import STEPS
from ansible_collections.keelson.k8s.plugins.plugin_utils.problems import Problems

SERVERS = ["cp1", "cp2", "cp3"]
EVERYONE = [*SERVERS, "w1", "w2"]
EVERY_TIME = ("plan", "register", "api")
GROUP_BY_PREFIX = {"c": hosts.CONTROL_PLANE, "e": hosts.ETCD, "w": hosts.WORKERS}


def blank(address):
    return Observation(
        system={"ID": "debian", "ID_LIKE": "", "PRETTY_NAME": "Debian GNU/Linux 13"},
        machine="x86_64",
        has_systemd=True,
        memory_mb=4096,
        swap=False,
        cgroup_version=2,
        clock_offset=0,
        addresses={f"{address}/24": "eth0"},
        mtus={"eth0": 1500, "eth1": 1500},
        default_address=address,
        resolv_conf="/etc/resolv.conf",
        name_servers=["192.0.2.53"],
        listening={"22": "sshd"},
        foreign=[],
        transport_key="",
    )


@dataclass(frozen=True)
class Outcome:
    plan: ClusterPlan

    @property
    def steps(self):
        return self.plan.steps

    @property
    def record(self):
        return self.plan.cluster.record

    @property
    def warnings(self):
        return "\n".join(self.plan.problems.warnings)

    @property
    def notes(self):
        return "\n".join(self.plan.summary)

    @property
    def changes(self):
        return report.of_hosts(self.plan)

    @property
    def work(self):
        """The hosts of each step that changes a host, in order. The steps through the API run every time."""
        return {name: list(orders) for name, orders in self.steps.items() if STEPS[name].play not in EVERY_TIME}

    def host(self, name):
        return next(host for host in self.plan.cluster.hosts if host.name == name)

    def part(self, host, name):
        return next(part for parts in self.plan.parts[host].values() for part in parts if part.name == name)

    def text(self, host, file_name):
        files = [file for parts in self.plan.parts[host].values() for part in parts for file in part.files]
        return next(base64.b64decode(file.data).decode() for file in files if file.path.endswith(f"/{file_name}"))


class Fleet:
    """Hosts get addresses from 192.0.2.11 up, and a group by their initial unless one is given."""

    def __init__(self, *names, **settings):
        self.settings, self.groups, self.variables, self.seen, self.addresses = settings, {}, {}, {}, {}
        self.units = {}
        for name in names or EVERYONE:
            self.add(name)

    def add(self, name, *groups, address=None, **variables):
        self.groups[name] = frozenset(groups or [GROUP_BY_PREFIX[name[0].lower()]])
        self.variables[name] = variables
        self.addresses[name] = address or f"192.0.2.{11 + len(self.addresses)}"
        return self.wipe(name)

    def set(self, name, **variables):
        self.variables[name].update(variables)
        return self

    def wipe(self, *names):
        self.seen.update({name: blank(self.addresses[name]) for name in names})
        return self

    def switch_off(self, *names):
        self.seen.update(dict.fromkeys(names))
        return self

    def finds(self, *names, **fields):
        self.seen.update({name: replace(self.seen[name], **fields) for name in names})
        return self

    def finds_part(self, part, *names, **fields):
        for name in names:
            parts = self.seen[name].parts
            self.finds(name, parts={**parts, part: replace(parts[part], **fields)})
        return self

    def finds_record(self, *names, **fields):
        for name in names:
            self.finds(name, record=replace(self.seen[name].record, **fields))
        return self

    def with_transport_keys(self):
        """Returns the private ones. Without them nothing is sealed, which is quicker."""
        keys = {name: sealing.new_key() for name in self.seen}
        for name, key in keys.items():
            self.finds(name, transport_key=sealing.public(key))
        return keys

    def cluster(self, problems, limit=None, needs_hosts=True, **settings):
        common = {**self.settings, **settings}
        entries = [
            hosts.Entry(name, groups, {**common, **self.variables[name]}, name in (limit or self.seen), self.seen[name])
            for name, groups in self.groups.items()
        ]
        return survey.cluster_of(entries, problems, needs_hosts)

    def plan(self, limit=None, roles=ROLES, confirm="", **settings):
        problems = Problems()
        cluster = self.cluster(problems, limit, **settings)
        return Outcome(cluster_yml.make_plan(cluster, roles, problems, str, confirm=confirm))

    def loses_parts(self, name, *parts):
        """Their records, so that the host goes by the units of its last run."""
        for part in parts:
            salvage = salvaged(part, self.units[name][part])
            programs = [path for download in salvage.downloads for path in download.paths]
            fields = {"digest": salvage.digest(), "certificates_digest": digest_of([]), "facts": salvage.facts}
            self.finds_part(part, name, **fields, binaries=programs)
        return self

    def refusals(self, **arguments):
        with pytest.raises(Failure) as stop:
            self.plan(**arguments)
        return [line.removeprefix("- ") for line in str(stop.value).splitlines()[1:]]

    def refusal(self, **arguments):
        """The one problem that stops the run."""
        found = self.refusals(**arguments)
        assert len(found) == 1, found
        return found[0]

    def converge(self, **settings):
        """Makes the hosts report what they would after a successful run."""
        self.settings.update(settings)
        plan = self.plan().plan
        cluster, ranges = (
            plan.cluster,
            {name: own.pod_range for name, own in bridge.node_ranges(plan.cluster, Problems()).items()},
        )
        token = cluster.record.etcd_token
        members = [
            {"id": f"{token} {h.peer_url}", "name": h.member_name, "peer_url": h.peer_url, "is_learner": False}
            for h in cluster.etcd
        ]
        nodes = {h.node_name: {"address": h.address, "pod_range": ranges.get(h.node_name, "")} for h in cluster.nodes}
        for host in (host for host in cluster.hosts if host.in_reach):
            parts = [part for own in plan.parts[host.name].values() for part in own]
            self.units[host.name] = {part.name: _unit(part) for part in parts}
            keys = [*(layout.ETCD_KEYS if host.is_etcd else ()), *(["pki/ca.crt"] if host.is_node else ())]
            self.finds(
                host.name,
                record=replace(cluster.record, state=FORMED),
                keys={name: f"digest of {name}" for name in (layout.CLUSTER_KEYS if host.is_control_plane else keys)},
                parts={part.name: _in_place(part, parts) for part in parts},
                etcd=EtcdState(True, token, members, free_bytes=1 << 30) if host.is_etcd else EtcdState(),
                binaries=[path for part in parts for download in part.downloads for path in download.paths],
                enrolled=host.is_node,
                nodes=nodes if host.is_control_plane else None,
                policies=Policies([], False) if host.is_control_plane else None,
            )
        return self


def running(*names, **settings):
    """A cluster as its first run has left it."""
    return copy.deepcopy(_built(*names, **settings))


@functools.cache
def _built(*names, **settings):
    return Fleet(*names, **settings).converge()


def _unit(part):
    path = f"{layout.UNITS}/{DAEMONS.get(part.name)}"
    return "".join(base64.b64decode(file.data).decode() for file in part.files if file.path == path)


def _in_place(part, neighbours):
    digests = {file.path: file.digest for each in neighbours for file in each.files}
    return PartState(
        flags=drift.immutable_flags(_unit(part)),
        digest=part.digest(),
        certificates_digest=digest_of(part.certificates),
        facts=part.facts,
        binaries=[path for download in part.downloads for path in download.paths],
        running=bool(part.service),
        healthy=bool(part.service),
        started_from={path: digests.get(path, "") for path in part.service.watch} if part.service else {},
    )
