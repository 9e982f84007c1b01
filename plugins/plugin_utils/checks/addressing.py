"""Whether names, addresses and ranges fit together."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from ipaddress import ip_address, ip_interface, ip_network
from typing import Any
from urllib.parse import urlsplit

from ..cluster.spec import ETCD_CLIENT_PORT, ETCD_PEER_PORT, KUBELET_PORT, Cluster, Host
from ..components import firewall
from ..problems import Problems

RANGES = ("kube_pods_subnet", "kube_service_addresses")


def check(cluster: Cluster, problems: Problems) -> None:
    _unique(cluster.hosts, lambda host: host.address, "address", "ip", problems)
    _unique(cluster.hosts, lambda host: host.node_name, "node name", "kube_override_hostname", problems)
    _unique(
        cluster.etcd, lambda host: host.settings.etcd_advertise_address, "address", "etcd_advertise_address", problems
    )
    if any(host.settings.etcd_member_name for host in cluster.etcd):
        _unique(cluster.etcd, lambda host: host.member_name, "member name", "etcd_member_name", problems)
    _ranges(cluster, problems)
    if cluster.settings.ipv6_stack:
        _unique(cluster.hosts, lambda host: host.address6, "address", "ip6", problems)
        _ranges6(cluster, problems)
    for host in cluster.hosts:
        if host.observation:
            _host_ranges(host, problems)
    if cluster.settings.kube_network_plugin == "bridge":
        _flat([host for host in cluster.nodes if host.observation and host.address], problems)
    if ip_network(cluster.settings.kube_service_addresses).prefixlen > 30:
        # It lacks the addresses of the API and of DNS, which all further checks need.
        problems.stop_if_any()


def probes(cluster: Cluster) -> dict[str, list[dict[str, Any]]]:
    """The connections to try: from each new host to the servers and a worker, and back from one control-plane host."""
    new = [
        host for host in cluster.hosts if host.in_reach and not host.part("kubelet" if host.is_node else "etcd").digest
    ]
    tries: dict[str, list[dict[str, Any]]] = {}

    def add(source: Host, target: Host, address: str, port: int) -> None:
        # One that did not answer Ansible is known to be away. A firewall's ports are yet to be opened.
        if source is not target and target.observation and not firewall.managed(target):
            tries.setdefault(source.name, []).append({"host": target.name, "address": address, "port": port})

    caller = next((host for host in cluster.control_plane if host.in_reach), None)
    workers = [host for host in cluster.nodes if host.observation and not host.is_server]
    for host in new:
        for server in cluster.control_plane if host.is_node and not host.settings.kubelet_apiserver_endpoint else ():
            add(host, server, server.address, cluster.settings.kube_apiserver_port)
        for member in cluster.etcd if host.is_server else ():
            add(host, member, member.etcd_address, ETCD_PEER_PORT if host.is_etcd else ETCD_CLIENT_PORT)
        for target in map(urlsplit, cluster.settings.etcd_external_endpoints if host.is_control_plane else ()):
            tries.setdefault(host.name, []).append({"host": "etcd", "address": target.hostname, "port": target.port})
        if caller and host.is_node:
            add(caller, host, host.address, KUBELET_PORT)
        neighbour = next((each for each in workers if each is not host), None)
        if neighbour and not host.is_server:
            add(host, neighbour, neighbour.address, KUBELET_PORT)
    return tries


def _unique(
    hosts: Sequence[Host], value: Callable[[Host], str | None], what: str, setting: str, problems: Problems
) -> None:
    holders: dict[str | None, list[str]] = {}
    for host in hosts:
        holders.setdefault(value(host), []).append(host.name)
    for shared, names in holders.items():
        if shared and len(names) > 1:
            problems.refuse(
                f"They share the {what} {shared}. List each host once, with its own {setting}.", *names, setting=setting
            )


def _ranges(cluster: Cluster, problems: Problems) -> None:
    settings = cluster.settings
    pods, services = ip_network(settings.kube_pods_subnet), ip_network(settings.kube_service_addresses)
    if pods.overlaps(services):
        problems.refuse(
            f"kube_pods_subnet {pods} overlaps kube_service_addresses {services}. Move one of them.",
            setting="kube_pods_subnet",
        )
    if not 12 <= services.prefixlen <= 28:
        problems.refuse(
            f"kube_service_addresses is {services}. Give it a prefix length from 12 to 28.",
            setting="kube_service_addresses",
        )
    dns = settings.kube_dns_address
    if dns and (ip_address(dns) not in services or int(ip_address(dns)) - int(services[0]) < 2):
        problems.refuse(
            f"kube_dns_address is {dns}. Give an address of kube_service_addresses {services}, past the API's.",
            setting="kube_dns_address",
        )
    first, last = map(int, settings.kube_apiserver_node_port_range.split("-"))
    if not 1 <= first <= last <= 65535:
        problems.refuse(
            f"kube_apiserver_node_port_range is {first}-{last}. Give ports up to 65535, the lower first.",
            setting="kube_apiserver_node_port_range",
        )
    bits = settings.kube_network_node_prefix - pods.prefixlen
    if (room := 2**bits if bits >= 0 else 0) < len(cluster.nodes) or bits > 16:
        problems.refuse(
            f"kube_pods_subnet {pods} has room for {room} nodes at kube_network_node_prefix "
            f"{settings.kube_network_node_prefix}, and there are {len(cluster.nodes)}. "
            "Choose the two so that there is room for all nodes, and for at most 65536.",
            setting="kube_pods_subnet",
        )


def _ranges6(cluster: Cluster, problems: Problems) -> None:
    settings = cluster.settings
    pods, services = ip_network(settings.kube_pods_subnet_ipv6), ip_network(settings.kube_service_addresses_ipv6)
    if pods.overlaps(services):
        problems.refuse(
            f"kube_pods_subnet_ipv6 {pods} overlaps kube_service_addresses_ipv6 {services}. Move one.",
            setting="kube_pods_subnet_ipv6",
        )
    if not 64 <= services.prefixlen <= 124:
        problems.refuse(
            f"kube_service_addresses_ipv6 is {services}. Give it a prefix length from 64 to 124.",
            setting="kube_service_addresses_ipv6",
        )
    least = settings.kube_network_node_prefix - ip_network(settings.kube_pods_subnet).prefixlen
    if not least <= (prefix := settings.kube_network_node_prefix_ipv6) - pods.prefixlen <= 16:
        problems.refuse(
            f"kube_pods_subnet_ipv6 is {pods}, and kube_network_node_prefix_ipv6 is {prefix}. Make their lengths "
            f"differ by {least} to 16, so that there is room for as many nodes as with IPv4.",
            setting="kube_pods_subnet_ipv6",
        )


def _host_ranges(host: Host, problems: Problems) -> None:
    is_in_use = host.part("kubelet").digest or host.seen.enrolled
    for setting in (*RANGES, *(f"{name}_ipv6" for name in RANGES if host.settings.ipv6_stack)):
        ours = ip_network(getattr(host.settings, setting))
        for address in map(ip_interface, host.seen.addresses if ours.version == 4 else host.seen.addresses6):
            # On a node, the pod network and kube-proxy have put addresses of these ranges on interfaces.
            made_by_us = is_in_use and address.ip in ours and str(address.ip) != host.address
            if address.network.overlaps(ours) and not made_by_us:
                problems.refuse(
                    f"{setting} {ours} overlaps the host's network {address.network}. Move it.",
                    host.name,
                    setting=setting,
                )


def _flat(nodes: Sequence[Host], problems: Problems) -> None:
    addresses = [(node, ip_address(node.address)) for node in nodes]
    for host in nodes:
        networks = [ip_interface(address).network for address in host.seen.addresses]
        strangers = addresses
        for network in networks:
            strangers = [each for each in strangers if each[1] not in network]
        stranger = strangers[0][0] if strangers else None
        if stranger and stranger is not host:
            problems.refuse(
                f"kube_network_plugin is bridge, which needs all nodes on one network, but {stranger.name} at "
                f"{stranger.address} is on another. Use flannel.",
                host.name,
                setting="kube_network_plugin",
            )
