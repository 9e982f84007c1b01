"""Kubespray's names for flannel, Calico and Cilium, as far as the plan goes."""

import pytest

from ansible_collections.keelson.k8s.plugins.plugin_utils.addons import registry
from ansible_collections.keelson.k8s.plugins.plugin_utils.settings.kubespray import cilium, facts, pod_networks
from tests.unit.fleet import Fleet

WIREGUARD = {
    "flannel": ({"flannel_backend_type": "WireGuard"}, "51820/udp"),
    "calico": ({"calico_wireguard_enabled": "yes"}, "51820/udp"),
    "cilium": ({"cilium_encryption_enabled": True, "cilium_encryption_type": "wireguard"}, "51871/udp"),
}


def plan(network, **names):
    return Fleet("cp1").plan(kube_network_plugin=network, **names)


def chart_values(**names):
    steps = registry.steps(plan("cilium", **names).plan.cluster, str)
    return next(step.release.values for step in steps if step.title == "cilium")


@pytest.mark.parametrize("network", ["flannel", "calico", "calico-tigera", "cilium"])
def test_every_name_passes_quietly_at_its_default(network):
    names = {name: facts.default(name) for name in (*cilium.NAMES, *pod_networks.NAMES) if name in facts.names()}
    assert not plan(network, **names).warnings


@pytest.mark.parametrize("network", WIREGUARD)
def test_encryption_opens_its_port_and_needs_its_module(network):
    names, port = WIREGUARD[network]
    for outcome, is_on in ((plan(network, **names), True), (plan(network), False)):
        assert ("wireguard" in outcome.part("cp1", "host").kernel_modules) == is_on
        assert (port in registry.ports(outcome.plan.cluster)) == is_on


@pytest.mark.parametrize(
    ("network", "names", "ports"),
    [
        ("flannel", {"flannel_vxlan_port": "4789"}, ["4789/udp"]),
        ("calico", {"calico_vxlan_port": 8472}, ["8472/udp"]),
        ("cilium", {"cilium_tunnel_mode": "geneve"}, ["6081/udp", "4240/tcp"]),
        ("cilium", {"cilium_tunnel_mode": "disabled", "cilium_enable_hubble": True}, ["4240/tcp", "4244/tcp"]),
    ],
)
def test_the_firewall_follows_the_networks_ports(network, names, ports):
    assert registry.ports(plan(network, **names).plan.cluster) == ports


@pytest.mark.parametrize(
    ("network", "names", "remedy"),
    [
        ("cilium", {"cilium_encryption_enabled": True}, "Set cilium_encryption_type to wireguard"),
        ("cilium", {"cilium_ipsec_enabled": True}, "cilium_encryption_type: wireguard"),
        ("cilium", {"cilium_pool_cidr": "10.0.0.0/8"}, "kube_pods_subnet, which is 10.233.64.0/18"),
        ("cilium", {"cilium_ipam_mode": "eni"}, "set ipam in cilium_values"),
        ("cilium", {"cilium_loadbalancer_ip_pools": [{"name": "a"}]}, "kube_extra_manifests"),
        ("cilium", {"cilium_mtu": "jumbo"}, "whole number"),
        ("flannel", {"cilium_deploy_additionally": True}, "kube_helm_releases"),
        ("calico", {"peer_with_router": True}, "BGPPeers"),
        ("calico", {"calico_ipam_host_local": True}, "one pool"),
        ("calico", {"calico_ip_auto_method": "eth0"}, "interface=REGEX"),
        ("calico", {"calico_pool_blocksize": 20, "kube_pods_subnet": "10.1.0.0/21"}, "no block fits"),
        ("calico", {"calico_node_extra_envs": {"FELIX_VXLANPORT": "high"}}, "Give a number"),
        ("calico-tigera", {"calico_wireguard_enabled": True}, "FelixConfiguration"),
        ("calico-tigera", {"calico_endpoint_to_host_action": "DROP"}, "FelixConfiguration"),
    ],
)
def test_what_cannot_be_honoured_is_refused_with_the_way_to_get_it(network, names, remedy):
    said = Fleet("cp1").refusal(kube_network_plugin=network, **names)
    assert next(iter(names)) in said and remedy in said


def test_cilium_gets_the_charts_values_and_the_operators_own_win():
    values = chart_values(
        **WIREGUARD["cilium"][0],
        cilium_mtu="1400",
        cilium_debug="yes",
        cilium_tunnel_mode="disabled",
        cilium_enable_hubble=True,
        cilium_hubble_metrics=["dns", "drop"],
        cilium_config_extra_vars={"a": True, "b": 5, "c": "d"},
        cilium_memory_limit="1Gi",
        cilium_values={"debug": {"enabled": False}},
        dns_domain="example.local",
    )
    assert values["encryption"] == {"enabled": True, "type": "wireguard", "nodeEncryption": False}
    assert (values["MTU"], values["debug"]) == (1400, {"enabled": False})
    assert values["resources"]["limits"] == {"memory": "1Gi"}
    assert values["extraConfig"] == {"a": "true", "b": "5", "c": "d"}
    assert (values["routingMode"], values["ipv4NativeRoutingCIDR"]) == ("native", "10.233.64.0/18")
    assert values["hubble"] == {
        "enabled": True,
        "relay": {"enabled": True},
        "ui": {"enabled": True},
        "metrics": {"enabled": ["dns", "drop"]},
        "peerService": {"clusterDomain": "example.local"},
    }
    native = chart_values(cilium_tunnel_mode="disabled", cilium_native_routing_cidr="10.0.0.0/8")
    assert native["ipv4NativeRoutingCIDR"] == "10.0.0.0/8"


@pytest.mark.parametrize(
    ("names", "chained"),
    [
        ({}, "portmap"),
        ({"cilium_enable_portmap": False}, None),
        ({"cilium_kube_proxy_replacement": "strict"}, None),
        ({"cilium_values": {"kubeProxyReplacement": "true"}}, None),
    ],
)
def test_cilium_leaves_host_ports_to_portmap_unless_it_serves_them_itself(names, chained):
    assert chart_values(**names).get("cni", {}).get("chainingMode") == chained


@pytest.mark.parametrize("name", ["calico_wireguard_enabled", "cilium_encryption_enabled", "cilium_ipsec_enabled"])
def test_encryption_for_a_network_that_is_not_chosen_is_refused(name):
    assert f"{name} asks to encrypt" in Fleet("cp1").refusal(kube_network_plugin="bridge", **{name: "yes"})
    assert Fleet("cp1").plan(kube_network_plugin="bridge", **{name: False}).steps
    assert Fleet("cp1").plan(kube_network_plugin="flannel", flannel_backend_type="wireguard", **{name: True}).steps
