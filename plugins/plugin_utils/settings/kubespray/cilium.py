"""Cilium. Its names become values of the chart."""

from __future__ import annotations

from typing import Any

from .. import kinds
from ..core import ClusterSettings
from ..declaration import filled
from ..kinds import Kind, boolean, choice, integer, list_of, mapping, matching
from ..parser import Values
from . import facts
from .pod_networks import resources, same_as
from .verdicts import Name, detail, folded, given, honoured, ignored, into, refused, word

VALUES = "cilium_values"
RESERVED = [
    *("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10", "192.0.0.0/24", "192.0.2.0/24"),
    *("192.88.99.0/24", "198.18.0.0/15", "198.51.100.0/24", "203.0.113.0/24", "240.0.0.0/4"),
]
objects, words = list_of(mapping), list_of(word)
fraction = matching("ratio", r"0?\.[0-9]+", "Give a ratio such as 0.0025.")
ratio = Kind("ratio", lambda value: float(fraction.parse(value)))
# By name without "cilium_": the chart's value, and its type.
PLAIN: dict[str, tuple[str, Kind[Any]]] = {
    "mtu": ("MTU", integer(0, 65535)),
    "debug": ("debug.enabled", boolean),
    "cluster_id": ("cluster.id", integer(0, 511)),
    "cluster_name": ("cluster.name", word),
    "auto_direct_node_routes": ("autoDirectNodeRoutes", boolean),
    "native_routing_cidr": ("ipv4NativeRoutingCIDR", kinds.cidr),
    "native_routing_cidr_ipv6": ("ipv6NativeRoutingCIDR", kinds.cidr6),
    "enable_ipv4_masquerade": ("enableIPv4Masquerade", boolean),
    "enable_ipv6_masquerade": ("enableIPv6Masquerade", boolean),
    "enable_bpf_masquerade": ("bpf.masquerade", boolean),
    "enable_host_legacy_routing": ("bpf.hostLegacyRouting", boolean),
    "monitor_aggregation": ("bpf.monitorAggregation", choice("none", "low", "medium", "maximum")),
    "preallocate_bpf_maps": ("bpf.preallocateMaps", boolean),
    "bpf_map_dynamic_size_ratio": ("bpf.mapDynamicSizeRatio", ratio),
    "loadbalancer_mode": ("loadBalancer.mode", choice("snat", "dsr", "hybrid")),
    "l2announcements": ("l2announcements.enabled", boolean),
    "enable_bgp_control_plane": ("bgpControlPlane.enabled", boolean),
    "gateway_api_enabled": ("gatewayAPI.enabled", boolean),
    "enable_bandwidth_manager": ("bandwidthManager.enabled", boolean),
    "enable_bandwidth_manager_bbr": ("bandwidthManager.bbr", boolean),
    "enable_host_firewall": ("hostFirewall.enabled", boolean),
    "policy_audit_mode": ("policyAuditMode", boolean),
    "dns_proxy_enable_transparent_mode": ("dnsProxy.enableTransparentMode", boolean),
    "cni_exclusive": ("cni.exclusive", boolean),
    "cni_log_file": ("cni.logFile", word),
    "cgroup_auto_mount": ("cgroup.autoMount.enabled", boolean),
    "cgroup_host_root": ("cgroup.hostRoot", kinds.host_path),
    "agent_health_port": ("healthPort", kinds.port),
    "enable_prometheus": ("prometheus.enabled", boolean),
    "agent_scrape_port": ("prometheus.port", kinds.port),
    "operator_scrape_port": ("operator.prometheus.port", kinds.port),
    "hubble_scrape_port": ("hubble.metrics.port", kinds.port),
    "hubble_metrics": ("hubble.metrics.enabled", words),
    "hubble_export_file_max_backups": ("hubble.export.static.fileMaxBackups", integer()),
    "hubble_export_file_max_size_mb": ("hubble.export.static.fileMaxSizeMb", integer()),
    "hubble_export_dynamic_enabled": ("hubble.export.dynamic.enabled", boolean),
    "hubble_export_dynamic_config_content": ("hubble.export.dynamic.config.content", objects),
    "config_extra_vars": ("extraConfig", kinds.mapping_of(word, kinds.text)),
    "agent_extra_args": ("extraArgs", words),
    "agent_extra_env_vars": ("extraEnv", objects),
    "agent_extra_volumes": ("extraVolumes", objects),
    "agent_extra_volume_mounts": ("extraVolumeMounts", objects),
    "operator_extra_args": ("operator.extraArgs", words),
    "operator_extra_volumes": ("operator.extraVolumes", objects),
    "operator_extra_volume_mounts": ("operator.extraVolumeMounts", objects),
    "operator_tolerations": ("operator.tolerations", objects),
}


def _encryption(on: bool, values: Values) -> Values:
    if not on:
        return {}
    if given("cilium_encryption_type", values) != "wireguard":
        raise ValueError("No key for IPsec is made or rotated here. Set cilium_encryption_type to wireguard.")
    nodes = given("cilium_encryption_node_encryption", values)
    return {VALUES: {"encryption": {"enabled": True, "type": "wireguard", "nodeEncryption": nodes}}}


def _tunnel(mode: str, values: Values) -> Values:
    if mode != "disabled":
        return {VALUES: {"tunnelProtocol": mode}}
    ranges = zip(("ipv4", "ipv6"), filled(ClusterSettings, values).pod_ranges, strict=False)
    return {VALUES: {"routingMode": "native", **{f"{family}NativeRoutingCIDR": each for family, each in ranges}}}


def _hubble(on: bool, values: Values) -> Values:
    ui = on and values.get("cilium_enable_hubble_ui", True)
    return {VALUES: {"hubble": {"enabled": on, "relay": {"enabled": on}, "ui": {"enabled": ui}}}}


def _masquerade(on: bool, values: Values) -> Values:
    config = {
        "nonMasqueradeCIDRs": values.get("cilium_non_masquerade_cidrs", RESERVED),
        "masqLinkLocal": given("cilium_masq_link_local", values),
        "masqLinkLocalIPv6": given("cilium_masq_link_local_ipv6", values),
    }
    return {VALUES: {"ipMasqAgent": {"enabled": True, "config": config}}} if on else {}


def _replicas(count: int, _: Values) -> Values:
    """Our own number is the same, but for a cluster of one node, where a second pod would never start."""
    return {} if facts.is_default("cilium_operator_replicas", count) else {VALUES: {"operator": {"replicas": count}}}


def _replaces(value: Any) -> bool:
    mode = folded.parse(value)
    return mode == "strict" or (mode not in ("partial", "probe", "disabled") and boolean.parse(value))


NAMES: dict[str, Name] = {
    **{f"cilium_{name}": into(VALUES, *path.split("."), kind=kind) for name, (path, kind) in PLAIN.items()},
    "cilium_encryption_enabled": honoured(boolean, "Encrypts with WireGuard. IPsec is refused.", _encryption),
    "cilium_encryption_type": detail(choice("wireguard", "ipsec"), "cilium_encryption_enabled"),
    "cilium_encryption_node_encryption": detail(boolean, "cilium_encryption_enabled"),
    "cilium_tunnel_mode": honoured(
        choice("vxlan", "geneve", "disabled"), "Chooses the tunnel or, with `disabled`, native routing.", _tunnel
    ),
    "cilium_kube_proxy_replacement": honoured(
        Kind("boolean", _replaces),
        "True or `strict` becomes `kube_proxy_remove`.",
        lambda on, _: {"kube_proxy_remove": True} if on else {},
    ),
    "cilium_enable_portmap": honoured(
        boolean,
        "Chains the plugin that serves `hostPort`. Unset, it is on beside kube-proxy.",
        lambda on, _: {VALUES: {"cni": {"chainingMode": "portmap" if on else None}}},
    ),
    "cilium_enable_hubble": honoured(boolean, "Switches Hubble, with its relay and its web interface.", _hubble),
    "cilium_enable_hubble_ui": detail(boolean, "cilium_enable_hubble"),
    "cilium_ip_masq_agent_enable": honoured(boolean, f"Becomes `ipMasqAgent` in `{VALUES}`.", _masquerade),
    "cilium_non_masquerade_cidrs": detail(list_of(kinds.any_cidr), "cilium_ip_masq_agent_enable"),
    "cilium_masq_link_local": detail(boolean, "cilium_ip_masq_agent_enable"),
    "cilium_masq_link_local_ipv6": detail(boolean, "cilium_ip_masq_agent_enable"),
    "cilium_operator_replicas": honoured(integer(1), f"Becomes `operator.replicas` in `{VALUES}`.", _replicas),
    **resources("cilium", "cilium_resources"),
    "cilium_pool_cidr": same_as("kube_pods_subnet", kinds.cidr),
    "cilium_pool_cidr_ipv6": same_as("kube_pods_subnet_ipv6", kinds.cidr6),
    "cilium_pool_mask_size": same_as("kube_network_node_prefix", integer()),
    "cilium_pool_mask_size_ipv6": same_as("kube_network_node_prefix_ipv6", integer()),
    "cilium_enable_ipv6": same_as("ipv6_stack", boolean),
    **refused("Pods always have an IPv4 address.", "cilium_enable_ipv4", (True,)),
    **refused(
        f"Each node gets its part of `kube_pods_subnet`. For another way, set `ipam` in `{VALUES}`.",
        "cilium_ipam_mode",
        ("kubernetes",),
    ),
    **refused(
        "Set `cilium_encryption_enabled`, with `cilium_encryption_type: wireguard`.",
        "cilium_ipsec_enabled cilium_ipsec_node_encryption",
    ),
    **refused("List these objects in `kube_extra_manifests`.", "cilium_loadbalancer_ip_pools cilium_bgp_*"),
    **refused(
        f"Give the chart's values in `{VALUES}`.",
        "cilium_install_extra_flags cilium_identity_allocation_mode cilium_agent_custom_args "
        "cilium_operator_custom_args",
    ),
    **refused("List a Cilium beside another network in `kube_helm_releases`.", "cilium_deploy_additionally"),
    **ignored(
        "`cilium_enable_hubble` and `cilium_hubble_metrics` say it all.",
        "cilium_hubble_install cilium_hubble_tls_generate cilium_enable_hubble_metrics",
        (True,),
    ),
}
