"""How Services are reached and named: kube-proxy and DNS."""

from __future__ import annotations

import ipaddress
from collections.abc import Callable
from typing import Any

from .. import kinds
from ..kinds import Kind, boolean, integer, list_of
from ..parser import Values
from .verdicts import REFUSED, Name, detail, given, go_duration, honoured, ignored, into, refused, word

PROXY, DIRECTIVES = "kube_proxy_config_extra_args", "coredns_extra_config"
_ranges = list_of(Kind("CIDR", lambda value: "primary" if value == "primary" else kinds.any_cidr.parse(value)))
# By what follows kube_proxy_, the fields.
FIELDS: dict[str, tuple[str, Kind[Any]]] = {
    "bind_address": ("bindAddress", kinds.name_or_address),
    "healthz_bind_address": (
        "healthzBindAddress",
        kinds.matching("address", r"[0-9.]+:[0-9]+", "Write it as 0.0.0.0:10256."),
    ),
    "client_burst": ("clientConnection.burst", integer()),
    "client_qps": ("clientConnection.qps", integer()),
    "config_sync_period": ("configSyncPeriod", go_duration),
    "conntrack_max_per_core": ("conntrack.maxPerCore", integer()),
    "conntrack_min": ("conntrack.min", integer()),
    "conntrack_tcp_close_wait_timeout": ("conntrack.tcpCloseWaitTimeout", go_duration),
    "conntrack_tcp_established_timeout": ("conntrack.tcpEstablishedTimeout", go_duration),
    "enable_profiling": ("enableProfiling", boolean),
    "exclude_cidrs": ("ipvs.excludeCIDRs", _ranges),
    "scheduler": ("ipvs.scheduler", word),
    "tcp_timeout": ("ipvs.tcpTimeout", go_duration),
    "tcp_fin_timeout": ("ipvs.tcpFinTimeout", go_duration),
    "udp_timeout": ("ipvs.udpTimeout", go_duration),
    "oom_score_adj": ("oomScoreAdj", integer(-1000, 1000)),
    "nodeport_addresses": ("nodePortAddresses", _ranges),
    "nodeport_addresses_cidr": ("nodePortAddresses", _ranges),
}
_zone = kinds.record(
    "zone",
    {"zones": list_of(word), "nameservers": kinds.name_servers, "cache": kinds.anything, "rewrite": list_of(word)},
    *("zones", "nameservers"),
)


def _of_modes(field: str, kind: Kind[Any], *sections: str) -> Name:
    return honoured(
        kind, f"Becomes `{field}` of each mode.", lambda value, _: {PROXY: {each: {field: value} for each in sections}}
    )


def _stub_zones(blocks: list[dict[str, Any]], _: Values) -> Values:
    if any(block.get("rewrite") for block in blocks):
        raise ValueError("A zone cannot have rules of its own. Put the rewrite in coredns_rewrite_block.")
    zones = {
        kinds.dns_name.parse(zone.removesuffix(":53")): block["nameservers"]
        for block in blocks
        for zone in block["zones"]
    }
    return {"coredns_stub_zones": zones} if zones else {}


def _hosts(text: str, _: Values) -> Values:
    found: dict[str, str] = {}
    for address, *names in filter(None, (line.partition("#")[0].split() for line in text.splitlines())):
        for name in map(kinds.dns_name.parse, names):
            if found.setdefault(name, kinds.address.parse(address)) != address:
                raise ValueError(f"Give {name} one address.")
    return {"coredns_hosts": found}


def _directives(kind: Kind[Any], lines: Callable[[Any, Values], list[str]]) -> Name:
    def effect(value: Any, values: Values) -> Values:
        return {DIRECTIVES: lines(value, values)} if value else {}

    return honoured(kind, f"Joins `{DIRECTIVES}`.", effect)


def _service_address(offset: int, whose: str) -> Name:
    def differs(address: str, values: Values) -> bool:
        return address != str(ipaddress.ip_network(given("kube_service_addresses", values))[offset])

    return Name(REFUSED, kinds.address, f"{whose} has address {offset} of `kube_service_addresses`.", differs, True)


NAMES = {
    **{f"kube_proxy_{name}": into(PROXY, *field.split("."), kind=kind) for name, (field, kind) in FIELDS.items()},
    "kube_proxy_masquerade_all": _of_modes("masqueradeAll", boolean, "iptables", "nftables"),
    "kube_proxy_masquerade_bit": _of_modes("masqueradeBit", integer(0, 31), "iptables", "nftables"),
    "kube_proxy_sync_period": _of_modes("syncPeriod", go_duration, "iptables", "ipvs", "nftables"),
    "kube_proxy_min_sync_period": _of_modes("minSyncPeriod", go_duration, "iptables", "ipvs", "nftables"),
    **refused("IPv6 comes only beside IPv4, with `ipv6_stack`.", "ipv4_stack"),
    **refused("Install Multus with `kube_extra_manifests`.", "kube_network_plugin_multus"),
    **refused(
        "Set `kube_network_plugin: none`, and list the chart in `kube_helm_releases`.", "custom_cni_chart_release_name"
    ),
    **ignored("Set `kube_network_policy`.", "enable_network_policy"),
    "kube_apiserver_ip": _service_address(1, "The API"),
    "skydns_server": _service_address(3, "CoreDNS"),
    **refused(
        "CoreDNS always runs. To send pods elsewhere, set `clusterDNS` in `kubelet_config_extra_args`.",
        "dns_mode deploy_coredns",
        harmless=("coredns_dual",),
    ),
    **ignored(
        "There is no cache on each node: pods ask CoreDNS.", "enable_nodelocaldns nodelocaldns_ip", harmless=(False,)
    ),
    **ignored(
        "Set `coredns_replicas`. Unset, it follows the number of nodes.",
        "dns_min_replicas enable_dns_autoscaler",
        harmless=(False,),
    ),
    **ignored(
        "The hosts' resolver is left as it is.",
        "resolvconf_mode searchdomains nameservers ndots disable_host_nameservers remove_default_searchdomains",
        harmless=("none",),
    ),
    **dict.fromkeys(
        ("coredns_external_zones", "nodelocaldns_external_zones"),
        honoured(list_of(_zone), "Joins `coredns_stub_zones`, with a cache of 30 seconds.", _stub_zones),
    ),
    "dns_etchosts": honoured(kinds.text, "Joins `coredns_hosts`.", _hosts),
    **dict.fromkeys(
        ("coredns_rewrite_block", "coredns_additional_configs"), _directives(kinds.lines, lambda lines, _: lines)
    ),
    "old_dns_domains": _directives(
        list_of(kinds.dns_name),
        lambda old, values: [
            f"rewrite name suffix {each} {values.get('dns_domain', 'cluster.local')} answer auto" for each in old
        ],
    ),
    "enable_coredns_k8s_external": _directives(
        boolean, lambda _, values: [f"k8s_external {given('coredns_k8s_external_zone', values)}"]
    ),
    "coredns_k8s_external_zone": detail(kinds.dns_name, "enable_coredns_k8s_external"),
    **refused("Rewrite the other domain to `dns_domain`, with `old_dns_domains`.", "coredns_kubernetes_extra_domains"),
    **{
        name: into("coredns_resources", bound, resource)
        for name, (bound, resource) in {
            "dns_cpu_limit": ("limits", "cpu"),
            "dns_memory_limit": ("limits", "memory"),
            "dns_cpu_requests": ("requests", "cpu"),
            "dns_memory_requests": ("requests", "memory"),
        }.items()
    },
    **ignored(
        "Use `coredns_patches` or `coredns_nodeselector`.",
        "coredns_affinity coredns_deployment_nodeselector dns_extra_tolerations",
    ),
}
