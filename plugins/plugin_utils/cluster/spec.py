"""The cluster as the inventory describes it and as its hosts were found."""

from __future__ import annotations

import ipaddress
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

from ...module_utils import layout
from ...module_utils.etcd.quorum import Quorum
from ...module_utils.host.observation import NOT_ENABLED, EtcdState, Observation, PartState
from ...module_utils.host.part import Download
from ...module_utils.pki.rings import Key
from ...module_utils.record import ETCD_PREFIX, FORMED, ClusterRecord
from .. import catalogue
from ..settings.core import Settings
from ..settings.declaration import filled
from ..settings.endpoints import in_url

T = TypeVar("T")
ETCD_CLIENT_PORT = 2379
ETCD_PEER_PORT = 2380
KUBELET_PORT = 10250
CONTROLLER_MANAGER_PORT = 10257
SCHEDULER_PORT = 10259


@dataclass(frozen=True)
class Host:
    # The inventory's name.
    name: str
    node_name: str
    # Empty only for a host that was not read and whose address nothing records.
    address: str
    is_etcd: bool
    is_control_plane: bool
    # In kube_node. Control-plane hosts are nodes too, whether they are in it or not.
    is_worker: bool
    # Inside the limit, and it answered: this run may change it.
    in_reach: bool
    settings: Settings
    # The parsed values that the inventory gives, those of add-ons included.
    values: Mapping[str, Any]
    observation: Observation | None
    # Of a node, with dual stack.
    address6: str = ""

    @property
    def seen(self) -> Observation:
        assert self.observation is not None, f"{self.name} was not read"
        return self.observation

    @property
    def is_node(self) -> bool:
        return self.is_worker or self.is_control_plane

    @property
    def is_server(self) -> bool:
        return self.is_etcd or self.is_control_plane

    @property
    def has_all_keys(self) -> bool:
        return len(self.seen.keys) == len(layout.CLUSTER_KEYS)

    @property
    def is_tainted(self) -> bool:
        return not (self.is_worker or self.settings.kube_schedule_on_control_plane)

    @property
    def has_foreign_runtime(self) -> bool:
        """Whether it was adopted, and still has the containerd that it came with."""
        seen = self.observation
        return bool(seen and seen.record and seen.record.adoption and "containerd.service" in seen.foreign)

    @property
    def arch(self) -> str:
        return catalogue.ARCHITECTURES.get(self.seen.machine, self.seen.machine)

    @property
    def interface(self) -> str:
        """Empty if the host lacks its address."""
        return next((on for own, on in self.seen.addresses.items() if own.partition("/")[0] == self.address), "")

    @property
    def interface6(self) -> str:
        return next((on for own, on in self.seen.addresses6.items() if own.partition("/")[0] == self.address6), "")

    @property
    def node_addresses(self) -> str:
        return ",".join(filter(None, (self.address, self.address6)))

    @property
    def member_name(self) -> str:
        return self.settings.etcd_member_name or self.node_name

    @property
    def etcd_address(self) -> str:
        return self.settings.etcd_advertise_address or self.address

    @property
    def client_url(self) -> str:
        return f"https://{self.etcd_address}:{ETCD_CLIENT_PORT}"

    @property
    def peer_url(self) -> str:
        return f"https://{self.etcd_address}:{ETCD_PEER_PORT}"

    @property
    def api_url(self) -> str:
        return f"https://{self.address}:{self.settings.kube_apiserver_port}"

    def part(self, name: str) -> PartState:
        """How a part was found; a blank state if it is not there."""
        return (self.observation.parts.get(name) if self.observation else None) or PartState()


@dataclass(frozen=True)
class Cluster:
    # Sorted by name, so that the order of the inventory changes nothing.
    hosts: list[Host]
    # As this run leaves it, but for `state`, which is as found.
    record: ClusterRecord

    @property
    def settings(self) -> Settings:
        """For settings that hold for the whole cluster."""
        return self._spokesman.settings

    def settings_of(self, group: type[T]) -> T:
        """The same for a group declared elsewhere, such as an add-on's."""
        return filled(group, self._spokesman.values)

    @cached_property
    def _spokesman(self) -> Host:
        return (self.control_plane or self.hosts)[0]

    @cached_property
    def etcd(self) -> list[Host]:
        return [host for host in self.hosts if host.is_etcd and host.address]

    @property
    def etcd_endpoints(self) -> list[str]:
        return self.settings.etcd_external_endpoints or [member.client_url for member in self.etcd]

    @cached_property
    def control_plane(self) -> list[Host]:
        return [host for host in self.hosts if host.is_control_plane and host.address]

    @cached_property
    def nodes(self) -> list[Host]:
        return [host for host in self.hosts if host.is_node]

    @cached_property
    def live_nodes(self) -> dict[str, dict[str, str]] | None:
        """The Nodes as an API server listed them; None if none was ready."""
        return next((host.seen.nodes for host in self.serving), None)

    @cached_property
    def serving(self) -> list[Host]:
        """The hosts whose API server is ready."""
        return [host for host in self.control_plane if self.is_current(host) and host.seen.nodes is not None]

    @property
    def inherited(self) -> dict[str, str]:
        return next((host.seen.inherited for host in self.serving), {})

    def holds_data(self, host: Host) -> bool:
        """Whether its member has the present data whole, and not what a restore has undone."""
        etcd = host.seen.etcd if host.observation else EtcdState()
        return etcd.has_data and not etcd.is_damaged and etcd.token == self.record.etcd_token

    def is_demoted(self, host: Host) -> bool:
        """Whether it is a server, or may be one, whose job the inventory's groups no longer give it."""
        if not host.observation:
            return not host.is_server and self.stored is not None and host.name in self.stored.servers
        api = host.part("kube-apiserver")
        serves = api.running or (bool(api.digest) and NOT_ENABLED not in api.drift)
        return (self.holds_data(host) and not host.is_etcd) or (serves and not host.is_control_plane)

    @cached_property
    def servers(self) -> list[Host]:
        """By the inventory, or by what they run."""
        return [host for host in self.hosts if host.is_server or self.is_demoted(host)]

    @cached_property
    def healthy_members(self) -> list[Host]:
        """If there is one, etcd has a quorum."""
        return [host for host in self.hosts if self.holds_data(host) and host.part("etcd").healthy]

    @cached_property
    def members(self) -> list[dict[str, Any]]:
        """As etcd lists them, by the word of a healthy member if there is one. Empty if none runs."""
        holders = (*self.healthy_members, *filter(self.holds_data, self.hosts))
        return next((host.seen.etcd.members for host in holders if host.seen.etcd.members), [])

    @property
    def quorum(self) -> Quorum:
        return Quorum(sum(not member["is_learner"] for member in self.members) or len(self.etcd))

    @property
    def etcd_prefix(self) -> str:
        return str(self.record.fixed[ETCD_PREFIX])

    @property
    def backup_makers(self) -> list[Host]:
        """Those that this run can have a backup made on."""
        current = (host for host in self.hosts if host.in_reach and self.is_current(host))
        return [host for host in current if host.has_all_keys and not host.seen.record_is_lost]

    @cached_property
    def key_holder(self) -> Host | None:
        """A control-plane host with all of the cluster's keys, and those that most have."""
        whole = [h for h in self.control_plane if self.is_current(h) and h.has_all_keys]
        return with_most_keys(whole)

    @property
    def rings(self) -> dict[str, list[Key]]:
        """The public side of the cluster's keys. Empty before they are made."""
        return self.key_holder.seen.rings if self.key_holder else {}

    def is_current(self, host: Host) -> bool:
        """Whether the host was read, belongs to this cluster, and has missed no restore."""
        found = host.observation.record if host.observation else None
        return found is not None and (found.id, found.generation) == (self.record.id, self.record.generation)

    @cached_property
    def stored(self) -> ClusterRecord | None:
        """The newest record on the hosts, if the cluster has formed."""
        records = (host.seen.record for host in self.hosts if self.is_current(host))
        return max((each for each in records if each and each.state == FORMED), key=lambda r: r.revision, default=None)

    @property
    def versions(self) -> dict[str, str]:
        return self.record.versions

    @property
    def api_service_address(self) -> str:
        return str(ipaddress.ip_network(self.settings.kube_service_addresses)[1])

    @property
    def dns_address(self) -> str:
        return self.settings.kube_dns_address or str(ipaddress.ip_network(self.settings.kube_service_addresses)[3])

    @property
    def local_api_url(self) -> str:
        return f"https://127.0.0.1:{self.settings.kube_apiserver_port}"

    @property
    def balancer_url(self) -> str:
        """The API as every node, and every pod on the host network, reaches it."""
        return f"https://127.0.0.1:{self.settings.kube_apiserver_local_port}"

    @property
    def front_names(self) -> list[str]:
        """By which clients outside the cluster reach the API, the best first."""
        settings = self.settings
        name, balancer = settings.apiserver_loadbalancer_domain_name, settings.loadbalancer_apiserver.get("address")
        return list(filter(None, (name, balancer, settings.kube_vip_address)))

    @property
    def front_url(self) -> str:
        """Empty if nothing stands in front of the API servers."""
        port = self.settings.loadbalancer_apiserver.get("port", self.settings.kube_apiserver_port)
        return f"https://{in_url(self.front_names[0])}:{port}" if self.front_names else ""

    @cached_property
    def host_networks(self) -> list[str]:
        """Those of the hosts' addresses in the cluster. A host that was not read may add its address alone."""
        own = {
            ipaddress.ip_interface(each).network
            for host in self.hosts
            for each in ((*host.seen.addresses, *host.seen.addresses6) if host.observation else ())
            if each.partition("/")[0] in (host.address, host.address6)
        }
        return _collapsed([*own, *self._listed_addresses, *(host.address for host in self.hosts)])

    @cached_property
    def node_addresses(self) -> list[str]:
        """As few ranges as hold them and no other."""
        own = [address for host in self.nodes for address in (host.address, host.address6)]
        return _collapsed([*own, *self._listed_addresses])

    @property
    def _listed_addresses(self) -> list[str]:
        return [node.get(field, "") for node in (self.live_nodes or {}).values() for field in ("address", "address6")]

    def binary(self, component: str, name: str) -> str:
        return layout.binary(component, self.versions[component], name)

    def download(self, name: str, host: Host) -> Download:
        return catalogue.download(name, self.versions[catalogue.SOURCES[name].component], host.arch, host.settings)


def _collapsed(addresses: list[Any]) -> list[str]:
    own = {ipaddress.ip_network(each) for each in addresses if each}
    four = ipaddress.collapse_addresses(each for each in own if isinstance(each, ipaddress.IPv4Network))
    six = ipaddress.collapse_addresses(each for each in own if isinstance(each, ipaddress.IPv6Network))
    return [*map(str, four), *map(str, six)]


def with_most_keys(hosts: list[Host]) -> Host | None:
    """The fullest set of keys, and of those the one that most hosts have."""
    sets = [host.seen.keys for host in hosts]
    return max(hosts, key=lambda host: (len(host.seen.keys), sets.count(host.seen.keys)), default=None)
