"""Kubespray's groups, and the settings that it shares with us."""

import json
import shlex
import tomllib

import pytest

from ansible_collections.keelson.k8s.plugins.plugin_utils.addons import registry
from ansible_collections.keelson.k8s.plugins.plugin_utils.cluster import regrouping
from ansible_collections.keelson.k8s.plugins.plugin_utils.problems import Problems
from ansible_collections.keelson.k8s.plugins.plugin_utils.settings.kubespray import shared_names
from tests.unit.fleet import Fleet


@pytest.mark.parametrize("name", ["kube_vip_enabled", "kube_vip_controlplane_enabled"])
def test_the_virtual_address_is_switched_off_with_a_warning(name):
    outcome = Fleet("cp1").plan(kube_vip_address="192.0.2.200", **{name: False})
    assert f"has no effect, because {name}" in outcome.warnings and not outcome.plan.cluster.front_names


def test_metrics_server_is_patched_and_an_unchecked_kubelet_is_warned_of():
    placed = {"metrics_server_extra_affinity": {"nodeAffinity": {}}, "metrics_server_extra_tolerations": [{"key": "a"}]}
    outcome = Fleet("cp1").plan(metrics_server_kubelet_insecure_tls=True, **placed)
    order = json.dumps(registry.order(outcome.plan.cluster, str))
    assert 'spec/affinity", "value": {"nodeAffinity"' in order and 'tolerations/-", "value": {"key": "a"}' in order
    assert "switches off a protection: metrics-server" in outcome.warnings


@pytest.mark.parametrize("name", shared_names.PROTECTIONS)
def test_a_protection_is_switched_off_with_a_warning(name):
    assert f"{name} is false, which switches off a protection" in Fleet("cp1").plan(**{name: "False"}).warnings


def test_our_name_counts_where_both_are_given():
    given = {"kube_cpu_reserved": "7m", "kube_memory_reserved": "7Mi", "cluster_name": "prod", "dns_domain": "a.test"}
    outcome = Fleet("cp1").plan(**given, kubelet_config_extra_args={"kubeReserved": {"cpu": "9m"}})
    config = json.loads(outcome.text("cp1", "kubelet/config.yaml"))
    assert (config["kubeReserved"], config["clusterDomain"]) == ({"cpu": "9m", "memory": "7Mi"}, "a.test")


def test_the_offline_sample_pulls_through_its_plain_registry():
    mirrors = [
        {"prefix": "r.example.com:5000", "mirrors": [{"host": "http://r.example.com:5000", "skip_verify": "yes"}]}
    ]
    outcome = Fleet("cp1").plan(kube_image_repo="r.example.com:5000/k8s", containerd_registries_mirrors=mirrors)
    expected = {"server": "http://r.example.com:5000/v2/k8s", "override_path": True, "skip_verify": True}
    assert tomllib.loads(outcome.text("cp1", "registry.k8s.io/hosts.toml")) == expected


def test_networks_are_taken_by_kubesprays_names_or_refused():
    assert Fleet("cp1").plan(kube_network_plugin="cni").record.fixed["kube_network_plugin"] == "none"
    assert "Use one of flannel" in Fleet("cp1").refusal(kube_network_plugin="kube-ovn")


def test_an_ordinary_inventory_needs_no_regrouping(tmp_path):
    groups = {"all": ["a", "b"], "kube_control_plane": ["a"], "kube_node": ["b"]}
    assert not regrouping.additions(groups, {}, [tmp_path], Problems())


def test_legacy_and_computed_groups_and_the_bastion(tmp_path):
    (tmp_path / "group_vars").mkdir()
    (tmp_path / "group_vars/k8s_cluster.yml").touch()
    groups = {"all": [*"abe", "bastion"], "kube-master": ["a"], "kube_node": ["b"], "etcd": ["e"], "calico_rr": ["e"]}
    bastion = {"ansible_host": "203.0.113.1", "ansible_port": 2222, "ansible_ssh_private_key_file": "/my keys/100%"}
    hostvars, problems = {"a": {}, "b": {"ansible_ssh_common_args": ""}, "e": {}, "bastion": bastion}, Problems()
    a, b, e = regrouping.additions(groups, hostvars, [tmp_path], problems)
    assert (a["groups"], e["groups"]) == (["kube_control_plane", "k8s_cluster"], [])
    assert b == {"name": "b", "groups": ["k8s_cluster"]}
    command = shlex.split(shlex.split(a["jump"])[1].removeprefix("ProxyCommand="))
    assert command == ["ssh", "-W", "[%h]:%p", "-p", "2222", "-i", "/my keys/100%%", "203.0.113.1"]
    assert ["kube-master" in problems.warnings[0], "calico_rr is ignored" in problems.warnings[1]] == [True, True]


def test_a_bastion_without_a_key_takes_that_of_the_host_behind_it_or_of_the_command_line():
    groups = {"all": ["a", "b", "bastion"], "kube_node": ["a", "b"]}
    hostvars = {"a": {"ansible_private_key_file": "own"}, "b": {}, "bastion": {"ansible_ssh_host": "gate"}}
    a, b = regrouping.additions(groups, hostvars, [], Problems(), "usual")
    assert "-i own gate" in a["jump"] and "-i usual gate" in b["jump"]


def test_a_group_of_all_nodes_under_its_old_name_is_not_passed_over_in_silence(tmp_path):
    problems = Problems()
    regrouping.additions({"all": ["a"], "kube_node": ["a"], "k8s-cluster": []}, {}, [tmp_path], problems)
    assert "Rename it k8s_cluster" in problems.warnings[0]
