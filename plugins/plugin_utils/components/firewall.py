"""The cluster's ports, as rules for ufw or as policies for firewalld."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from ...module_utils.host.firewall import FIREWALLD, UFW, ZONE
from ...module_utils.host.part import File, Part
from ..addons import registry
from ..cluster.spec import (
    CONTROLLER_MANAGER_PORT,
    ETCD_CLIENT_PORT,
    ETCD_PEER_PORT,
    KUBELET_PORT,
    SCHEDULER_PORT,
    Cluster,
    Host,
)
from . import formats

NAME = "firewall"
INPUT, FORWARD = "keelson-input", "keelson-forward"
# A whole protocol of IPv4, written like a port. ufw has no rule for one: keepalived's unit and Calico add their own.
VRRP = "112/ip"


def managed(host: Host) -> list[str]:
    """The firewalls in which the host's ports are opened."""
    found = host.seen.beside if host.observation and host.settings.host_firewall == "open" else ()
    return [name for name in (UFW, FIREWALLD) if name in found]


def parts(cluster: Cluster, host: Host) -> list[Part]:
    if not (firewalls := managed(host)):
        return [Part(NAME)] if host.part(NAME).digest else []
    settings = host.settings
    sources = [*(settings.host_firewall_sources or cluster.host_networks), *settings.pod_ranges]
    outer, inner, pods = _outer_ports(host), _inner_ports(cluster, host), settings.pod_ranges if host.is_node else []
    # With IPVS, a Service's address is one of the host's own, so a pod's call to it counts as input.
    services = dict(zip(pods, settings.service_ranges, strict=False)) if settings.kube_proxy_mode == "ipvs" else {}
    facts: dict[str, list[str]] = {}
    files = []
    if UFW in firewalls:
        facts[UFW] = _ufw(outer, inner, sources, pods) + [f"allow from {a} to {b}" for a, b in services.items()]
    if FIREWALLD in firewalls:
        facts[FIREWALLD], files = [INPUT, FORWARD], _firewalld(outer, inner, sources, pods, services)
        facts[ZONE] = pods
    return [Part(NAME, files=files, facts=facts)]


def _outer_ports(host: Host) -> list[str]:
    settings = host.settings
    api = [f"{settings.kube_apiserver_port}/tcp"] if host.is_control_plane else []
    return api + [f"{settings.kube_apiserver_node_port_range}/{each}" for each in ("tcp", "udp") if host.is_node]


def _inner_ports(cluster: Cluster, host: Host) -> list[str]:
    settings, scraped = host.settings, host.settings.kube_control_plane_metrics
    wanted = {
        **dict.fromkeys((ETCD_CLIENT_PORT, ETCD_PEER_PORT), host.is_etcd),
        settings.etcd_metrics_port: host.is_etcd and scraped,
        **dict.fromkeys((CONTROLLER_MANAGER_PORT, SCHEDULER_PORT), host.is_control_plane and scraped),
        settings.kubelet_config_extra_args.get("port", KUBELET_PORT): host.is_node,
    }
    return [
        *(f"{port}/tcp" for port in wanted if wanted[port]),
        *(registry.ports(cluster) if host.is_node else ()),
        *([VRRP] if host.is_control_plane and settings.kube_vip_address else ()),
    ]


def _ufw(outer: Sequence[str], inner: Sequence[str], sources: Sequence[str], pods: Sequence[str]) -> list[str]:
    """Spelt as ufw prints them."""
    rules = [f"allow {port.replace('-', ':')}" for port in outer]
    for protocol in ("tcp", "udp"):
        numbers = sorted({int(port.partition("/")[0]) for port in inner if port.endswith(protocol)})
        ports = ",".join(map(str, numbers))
        bare = (source.removesuffix("/128" if ":" in source else "/32") for source in sources if numbers)
        rules += [f"allow from {source} to any port {ports} proto {protocol}" for source in bare]
    return [*rules, *(f"route allow {side} {network}" for network in pods for side in ("from", "to"))]


def _firewalld(
    outer: Sequence[str], inner: Sequence[str], sources: Sequence[str], pods: Sequence[str], services: Mapping[str, str]
) -> list[File]:
    """Policies hold whatever zone an interface is in."""
    pairs = ((source, port) for source in sources for port in inner if not (":" in source and port.endswith("/ip")))
    let_in = [_rule("source", source, _port(port)) for source, port in pairs]
    let_in += [_rule("source", source, Element("destination", address=each)) for source, each in services.items()]
    let_through = [_rule(side, network) for network in pods for side in ("source", "destination")]
    # The zone allows nothing. But no policy applies between two interfaces that are in no zone, as the pods' are.
    zone = [_file(f"zones/{ZONE}", Element("zone"), [Element("source", address=each) for each in pods])] if pods else []
    return [_policy(INPUT, "HOST", [*map(_port, outer), *let_in]), _policy(FORWARD, "ANY", let_through), *zone]


def _port(written: str) -> Element:
    number, _, protocol = written.partition("/")
    return Element("protocol", value=number) if protocol == "ip" else Element("port", port=number, protocol=protocol)


def _rule(side: str, network: str, *matches: Element) -> Element:
    rule = Element("rule", family="ipv6" if ":" in network else "ipv4")
    rule.extend([Element(side, address=network), *matches, Element("accept")])
    return rule


def _policy(name: str, towards: str, entries: Iterable[Element]) -> File:
    zones = [Element("ingress-zone", name="ANY"), Element("egress-zone", name=towards)]
    return _file(f"policies/{name}", Element("policy", target="CONTINUE"), [*zones, *entries])


def _file(name: str, root: Element, entries: Iterable[Element]) -> File:
    SubElement(root, "description").text = formats.NOTICE.strip("# \n")
    root.extend(entries)
    indent(root)
    return formats.file(f"/etc/firewalld/{name}.xml", tostring(root, "unicode") + "\n")
