"""The network without an image: a bridge on each node, and a route to every other node's pods."""

from __future__ import annotations

import functools
import ipaddress
from dataclasses import astuple, dataclass

from ...module_utils import layout
from ...module_utils.host.part import Part, Service
from ..cluster.spec import Cluster, Host
from ..problems import Problems
from ..settings.core import Settings
from . import formats

ROUTES = f"{layout.CONFIG}/bridge.routes"
RULES = f"{layout.CONFIG}/bridge.nft"
# Marks our routes, so that no other is flushed. The number is unassigned.
PROTOCOL = 177
# Routes go whenever a link goes down or a network manager sets it up again. Replacing one that is there does nothing.
MENDING = f"while sleep 2; do ip -force -batch {ROUTES}; done"
# With the range of multicast.
FAMILIES = {"ip": "224.0.0.0/4", "ip6": "ff00::/8"}

# A pod that calls a Service before kube-proxy has started would be tracked as untranslated, and hang until it gives
# up: CoreDNS for 30 s. Dropped, its next packet is translated.
TABLE = """\
table {ip} keelson
delete table {ip} keelson
table {ip} keelson {{
    chain postrouting {{
        type nat hook postrouting priority srcnat;
        {ip} saddr {own} {ip} daddr != {{ {pods}, {multicast} }} masquerade
    }}
    chain forward {{
        type filter hook forward priority filter;
        {ip} saddr {own} {ip} daddr {services} drop
    }}
}}
"""


@dataclass(frozen=True)
class NodeRange:
    address: str
    pod_range: str
    address6: str = ""

    @functools.cached_property
    def seat(self) -> list[str]:
        """As every node remembers it."""
        return list(filter(None, astuple(self)))


def pod_ranges(settings: Settings, placed: NodeRange) -> list[str]:
    """A node's IPv6 range is as far into the cluster's as its IPv4 range is."""
    if not settings.ipv6_stack:
        return [placed.pod_range]
    return [placed.pod_range, _range6(settings.kube_network_node_prefix_ipv6, placed.pod_range, *settings.pod_ranges)]


@functools.cache
def _range6(prefix: int, *ranges: str) -> str:
    own, whole, whole6 = map(ipaddress.ip_network, ranges)
    index = (int(own[0]) - int(whole[0])) // own.num_addresses
    return f"{whole6[0] + (index << 128 - prefix)}/{prefix}"


def node_ranges(cluster: Cluster, problems: Problems) -> dict[str, NodeRange]:
    """By node name. The API's Nodes count first, then what hosts remember; a new node takes the first free range."""
    if cluster.settings.kube_network_plugin != "bridge":
        return {}
    taken: dict[str, NodeRange] = {}
    if cluster.live_nodes is None:
        seats: dict[str, list[str]] = {}
        for host in cluster.nodes:
            seats.update(host.part("bridge").facts.get("seats", {}))
        taken = {name: NodeRange(*seat) for name, seat in seats.items()}
    for name, node in (cluster.live_nodes or {}).items():
        if node["pod_range"]:
            taken[name] = NodeRange(node["address"], node["pod_range"], node.get("address6", ""))
    # After a restore, the API lacks the nodes that joined since the backup. Their pods still run.
    for host in cluster.nodes:
        own = host.part("bridge").facts.get("seats", {}).get(host.node_name)
        if own and host.node_name not in taken and own[1] not in {placed.pod_range for placed in taken.values()}:
            taken[host.node_name] = NodeRange(*own)
    used = {placed.pod_range for placed in taken.values()}
    pods = ipaddress.ip_network(cluster.settings.kube_pods_subnet)
    free = (
        str(each)
        for each in pods.subnets(new_prefix=cluster.settings.kube_network_node_prefix)
        if str(each) not in used
    )
    for host in cluster.nodes:
        if placed := taken.get(host.node_name):
            taken[host.node_name] = NodeRange(
                host.address or placed.address, placed.pod_range, host.address6 or placed.address6
            )
        elif host.in_reach and (pod_range := next(free, None)):
            taken[host.node_name] = NodeRange(host.address, pod_range, host.address6)
        elif host.in_reach:
            problems.refuse(
                f"kube_pods_subnet {pods} has no range left. Delete Nodes that are gone.",
                host.name,
                setting="kube_pods_subnet",
            )
    return {name: placed for name, placed in sorted(taken.items()) if placed.address}


def part(host: Host, ranges: dict[str, NodeRange]) -> Part:
    settings = host.settings
    own = pod_ranges(settings, ranges[host.node_name])
    plugins = [
        {
            "type": "bridge",
            "bridge": "cni0",
            "isDefaultGateway": True,
            "hairpinMode": True,
            "mtu": host.seen.mtus[host.interface],
            "ipam": {
                "type": "host-local",
                "ranges": [[{"subnet": each}] for each in own],
                "dataDir": "/run/cni/networks",
            },
        },
        {"type": "portmap", "capabilities": {"portMappings": True}},
    ]
    name, interfaces = host.node_name, (host.interface, host.interface6)
    routes = [
        f"route replace {pods} via {address} dev {interface} onlink proto {PROTOCOL}\n"
        for other, placed in ranges.items()
        if other != name
        for pods, address, interface in zip(pod_ranges(settings, placed), placed.seat[::2], interfaces, strict=False)
    ]
    rules = "".join(
        TABLE.format(ip=ip, multicast=multicast, own=mine, pods=pods, services=services)
        for (ip, multicast), mine, pods, services in zip(
            FAMILIES.items(), own, settings.pod_ranges, settings.service_ranges, strict=False
        )
    )
    flush = [f"ip {family} route flush proto {PROTOCOL}" for family in ("-4", "-6")[: len(own)]]
    service = Service("keelson-bridge.service", formats.watching("keelson-bridge", ROUTES, RULES), gentle=True)
    body: formats.Section = {
        "ExecStartPre": [f"nft --file {RULES}", *flush, f"ip -batch {ROUTES}"],
        "ExecStart": formats.command("/bin/sh", "-c", MENDING),
    }
    # It clears the rules that it did not make.
    order = {"After": "network-online.target nftables.service", "PartOf": "nftables.service"}
    return Part(
        "bridge",
        files=[
            formats.file(
                "/etc/cni/net.d/10-keelson.conflist",
                formats.as_yaml({"cniVersion": "1.0.0", "name": "keelson", "plugins": plugins}),
                0o600,
            ),
            formats.file(ROUTES, "".join([formats.NOTICE, *routes])),
            formats.file(RULES, formats.NOTICE + rules),
            formats.service_file(service, "Routes to the pods of other nodes", body, order),
        ],
        service=service,
        facts={"seats": {other: placed.seat for other, placed in ranges.items()}},
    )
