"""Kubespray's groups, and the verdict on each of its names."""

import json
import shlex
import tomllib

import pytest

from ansible_collections.keelson.k8s.plugins.plugin_utils.addons import registry
from ansible_collections.keelson.k8s.plugins.plugin_utils.cluster import hosts, regrouping
from ansible_collections.keelson.k8s.plugins.plugin_utils.problems import Problems
from ansible_collections.keelson.k8s.plugins.plugin_utils.settings import parser
from ansible_collections.keelson.k8s.plugins.plugin_utils.settings.kubespray import leftovers as kubespray
from ansible_collections.keelson.k8s.plugins.plugin_utils.settings.kubespray import reading
from tests.unit.fleet import Fleet

VIP = {"kube_vip_address": "192.0.2.200"}
# A value that asks for something, what shows that it counted, and the other settings that it needs.
HONOURED = {
    "cilium_kube_proxy_replacement": ("Strict", '"kubeProxyReplacement": true', {"kube_network_plugin": "cilium"}),
    "loadbalancer_apiserver_localhost": (
        "no",
        "server endpoint [2001:db8::1]:8443",
        {"loadbalancer_apiserver": {"address": "2001:DB8::1", "port": "8443"}},
    ),
    "kube_vip_enabled": (False, "has no effect, because kube_vip_enabled", VIP),
    "kube_vip_controlplane_enabled": (False, "has no effect, because kube_vip_controlplane_enabled", VIP),
    "kubelet_custom_flags": (["--node-labels=a=b", "--v 4", "--fail-swap-on"], '"--node-labels=a=b" \\\n    "--v=4"'),
    "kube_cpu_reserved": ("7m", '"kubeReserved": {\n    "cpu": "7m"'),
    "kube_memory_reserved": ("7Mi", '"kubeReserved": {\n    "memory": "7Mi"'),
    "system_cpu_reserved": (1, '"systemReserved": {\n    "cpu": "1"'),
    "system_memory_reserved": ("7Mi", '"systemReserved": {\n    "memory": "7Mi"'),
    "eviction_hard": ("{memory.available: 7%}", '"evictionHard": {\n    "memory.available": "7%"'),
    "etcd_max_request_bytes": ("7", "--max-request-bytes=7"),
    "etcd_compaction_retention": (8, "--auto-compaction-retention=8"),
    "etcd_metrics": ("extensive", "--metrics=extensive"),
    "etcd_listen_metrics_urls": ("http://0.0.0.0:7", "--listen-metrics-urls=http://0.0.0.0:7"),
    "files_repo": ("https://files.example.com/", "https://files.example.com/dl.k8s.io/release/"),
    "registry_host": ("Images.example.com:5000", 'server" = "https://images.example.com:5000/v2"'),
    "metrics_server_kubelet_insecure_tls": (True, "switches off a protection: metrics-server"),
    "metrics_server_requests_cpu": ("7m", '"requests": {"cpu": "7m"}'),
    "metrics_server_requests_memory": ("7Mi", '"requests": {"memory": "7Mi"}'),
    "metrics_server_limits_cpu": ("7m", '"limits": {"cpu": "7m"}'),
    "metrics_server_limits_memory": ("7Mi", '"limits": {"memory": "7Mi"}'),
    "metrics_server_extra_affinity": ({"nodeAffinity": {}}, 'spec/affinity", "value": {"nodeAffinity"'),
    "metrics_server_extra_tolerations": ([{"key": "a"}], 'tolerations/-", "value": {"key": "a"}'),
}
# A value that asks for nothing, one that does, and the other settings that it needs.
NOT_HONOURED = {
    "access_ip": ("192.0.2.11", "203.0.113.1", {"ip": "192.0.2.11"}),
    "access_ip6": ("", "2001:db8::1"),
    "container_manager": ("Containerd", "crio"),
    "ipv4_stack": ("yes", False),
    "enable_nodelocaldns": ("false", "y"),
    "nodelocaldns_ip": ("169.254.25.10", "169.254.20.10"),
    "loadbalancer_apiserver_type": ("nginx", "envoy"),
    "kube_vip_arp_enabled": (True, "n", VIP),
    "kube_encryption_algorithm": ("secretbox", "aescbc"),
    "kubelet_rotate_server_certificates": (True, "n"),
    "etcd_deployment_type": ("host", "kubeadm"),
    "etcd_backup_prefix": ("/var/backups", "/srv"),
    "etcd_backup_retention_count": (None, 3),
    "etcd_events_cluster_enabled": (False, True),
    "no_proxy_exclude_workers": (False, True),
    "metrics_server_container_port": ("10250", 4443),
    "metrics_server_host_network": (False, True),
    "metrics_server_kubelet_preferred_address_types": ("InternalIP,ExternalIP,Hostname", "Hostname"),
    "metallb_speaker_enabled": (True, False, {"metallb_enabled": True, "metallb_addresses": "198.51.100.0/28"}),
    "metallb_namespace": ("metallb-system", "other", {"metallb_enabled": True, "metallb_addresses": "198.51.100.0/28"}),
}


def everything(**settings):
    outcome = Fleet("cp1", **settings).plan()
    parts = [part for own in outcome.plan.parts["cp1"].values() for part in own]
    texts = [outcome.text("cp1", file.path[1:]) for part in parts for file in part.files if not file.mode & 0o100]
    urls = [download.url for part in parts for download in part.downloads]
    return "\n".join([*texts, *urls, json.dumps(registry.order(outcome.plan.cluster, str)), outcome.warnings])


def test_every_name_has_one_verdict_and_a_test():
    assert sorted([*HONOURED, *NOT_HONOURED]) == sorted(kubespray.NAMES)
    assert not kubespray.NAMES.keys() & hosts.all_declarations().keys()


@pytest.mark.parametrize("name", HONOURED)
def test_an_honoured_name_reaches_what_it_means(name):
    value, sign, others = (*HONOURED[name], {})[:3]
    assert kubespray.NAMES[name].verdict == kubespray.HONOURED
    assert sign in everything(**others, **{name: value}) and sign not in everything(**others)


@pytest.mark.parametrize("name", NOT_HONOURED)
def test_another_name_is_spoken_of_only_if_its_value_asks_for_something(name):
    harmless, asking, others = (*NOT_HONOURED[name], {})[:3]
    fleet, verdict = Fleet("cp1", **others), kubespray.NAMES[name].verdict
    assert not fleet.plan(**{name: harmless}).warnings
    said = fleet.refusal(**{name: asking}) if verdict == kubespray.REFUSED else fleet.plan(**{name: asking}).warnings
    assert name in said


@pytest.mark.parametrize("name", kubespray.PROTECTIONS)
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


def test_only_a_near_miss_gets_a_suggestion():
    problems = Problems()
    parser.warn_of_typos(
        hosts.all_declarations(), ["containerd_state_dir", "kube_vip_adress"], problems, reading.names()
    )
    assert problems.warnings == ["kube_vip_adress is not a setting, and has no effect. Did you mean kube_vip_address?"]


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


def test_kubelet_flags_in_one_string_keep_their_commas():
    unit = Fleet("cp1").plan(kubelet_custom_flags="--node-labels='a=b,c=d'  --v 4").text("cp1", "kubelet.service")
    assert '"--node-labels=a=b,c=d"' in unit and '"--v=4"' in unit
