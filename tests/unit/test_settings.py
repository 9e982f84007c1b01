import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ansible_collections.keelson.k8s.plugins.plugin_utils.cluster.hosts import all_declarations
from ansible_collections.keelson.k8s.plugins.plugin_utils.problems import Problems
from ansible_collections.keelson.k8s.plugins.plugin_utils.settings import parser
from tests.unit.fleet import Fleet

DECLARED = all_declarations()


def read(**variables):
    problems = Problems()
    return parser.read(DECLARED, {"w1": variables}, problems)["w1"], problems.errors


def warnings(*variables):
    problems = Problems()
    parser.warn_of_typos(DECLARED, variables, problems)
    return problems.warnings


@pytest.mark.parametrize(
    ("name", "clean", "forms"),
    [
        ("kube_version", "1.34.3", ["v1.34.3", "V1.34.3", " 1.34.3\r\n", "1.34.3\u00a0"]),
        ("crictl_enabled", True, [True, "true", "Yes", "ON", 1, "1"]),
        ("crictl_enabled", False, [False, "false", "no", "Off", 0, "False\r"]),
        ("kubelet_max_pods", 64, [64, "64", " 64 ", "064"]),
        ("kube_wait_timeout", 120, [120, "120", "120s", "2m", "2 M", "2m0s", "1m 60s"]),
        ("kube_ca_lifetime", 730 * 86400, ["730d", "2y"]),
        ("kube_proxy_mode", "ipvs", ["IPVS", "ipvs\n"]),
        ("dns_domain", "corp.example", ["Corp.Example", "corp.example."]),
        ("kube_pods_subnet", "10.8.0.0/16", ["10.8.0.0/16 ", "10.8.0.0/255.255.0.0"]),
        ("download_mirror", "https://example.com/Files", ["HTTPS://example.com/Files/"]),
        ("etcd_data_dir", "/srv/etcd data", ["/srv/etcd data/", "/srv//etcd data"]),
        ("host_packages", ["jq", "g++"], [["jq", "g++"], "jq,g++", "jq, g++,", '["jq", "g++"]', "[jq, g++]"]),
        ("host_sysctls", {"vm.swappiness": "1"}, [{"vm.swappiness": 1}, "{vm.swappiness: 1}"]),
        ("kube_feature_gates", {"A": True, "B": False}, [["A=true", "B=false"], "A=True, B=no", {"A": 1, "B": "off"}]),
        ("kubelet_extra_args", {"v": ["2"]}, [{"v": 2}, {"--v": "2"}, {"v": [2]}, '{"v": 2}']),
        ("kubelet_extra_args", {"on": ["true"], "off": []}, [{"on": True, "off": None}]),
        ("kubelet_config_extra_args", {"a": {"1": "2030-01-02"}}, ["{a: {1: 2030-01-02}}"]),
        ("node_labels", {"node-role.kubernetes.io/gpu": ""}, [{"node-role.kubernetes.io/gpu": None}]),
        (
            "node_taints",
            [{"key": "a/b", "value": "c", "effect": "NoSchedule"}],
            ["a/b=c:NoSchedule", ["a/b=c:noschedule"], [{"key": "a/b", "value": "c", "effect": "NoSchedule"}]],
        ),
        ("node_taints", [{"key": "a", "effect": "NoExecute"}], ["a:NoExecute", "a=:NoExecute"]),
    ],
)
def test_every_form_of_a_value_means_the_same(name, clean, forms):
    for form in forms:
        assert read(**{name: form}) == ({name: clean}, [])


@pytest.mark.parametrize(
    ("name", "value", "remedy"),
    [
        ("kube_version", 1.40, "such as 1.40.2. YAML reads two parts as a number"),
        ("kube_version", "latest", "three parts"),
        ("crictl_enabled", "maybe", "true or false"),
        ("kube_wait_timeout", "1 5m", "a number and a unit"),
        ("kube_wait_timeout", "1h30", "a number and a unit"),
        ("kube_wait_timeout", "500ms", "a number and a unit"),
        ("kube_apiserver_port", 70000, "from 1 to 65535"),
        ("kubelet_max_pods", "1,000", "whole number"),
        ("kube_pods_subnet", "10.8.0.1/16", "write 10.8.0.0/16"),
        ("kube_pods_subnet", "fd00::/48", "IPv4"),
        ("ip", "192.0.2.1/24", "IPv4 address"),
        ("download_mirror", "example.com", "https://"),
        ("etcd_data_dir", "var/etcd", "absolute"),
        ("etcd_data_dir", "/", "absolute"),
        ("host_packages", ["--purge"], "package names"),
        ("host_sysctls", {"vm.swappiness": "1\nkernel.panic = 1"}, "one line"),
        ("node_labels", {"rack": "a b"}, "At 'rack'"),
        ("node_labels", "{rack: ", "JSON or YAML"),
        ("node_annotations", {"owner": "Jos\udce9"}, "UTF-8"),
        ("node_taints", ["gpu=true"], "key=value:Effect"),
        ("kubelet_extra_args", ["--v=2"], "mapping"),
        ("kubelet_extra_args", {"--v=2": None}, "name as the key"),
        ("kubelet_extra_args", {"v": "\0"}, "NUL"),
        ("kube_control_plane_extra_files", {"../ca.key": "x"}, "file name"),
        ("kube_control_plane_extra_files", {"a": {"src": "/nowhere/policy"}}, "Cannot read /nowhere/policy"),
    ],
)
def test_a_bad_value_is_refused_with_host_setting_and_remedy(name, value, remedy):
    values, [error] = read(**{name: value})
    assert not values
    assert error.startswith(f"w1: {name} is ") and remedy in error


def test_an_empty_value_is_unset_for_every_setting():
    for empty in (None, "", " \r\n"):
        assert read(**dict.fromkeys(DECLARED, empty)) == ({}, [])


@settings(derandomize=True, max_examples=40, deadline=None, database=None)
@given(
    st.recursive(
        st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.text("[]{}:,=/ a1"),
        lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text("abc", max_size=2), inner, max_size=2),
        max_leaves=4,
    )
)
def test_any_value_is_taken_or_refused_by_name(value):
    values, errors = read(**dict.fromkeys(DECLARED, value))
    refused = {re.match(r"w1: (\w+) is ", error)[1] for error in errors}
    assert refused.isdisjoint(values)
    assert refused | set(values) in (set(DECLARED), set())


def test_an_oversized_value_is_refused_in_few_words():
    _, [error] = read(node_annotations={"a": "x" * (17 << 20)})
    assert "limit of 16 MiB" in error and len(error) < 400


def test_errors_show_no_secret():
    _, errors = read(kube_encryption_key="hunter2", download_mirror=f"ftp://me:{'hunter2' * 40}@example.com")
    assert len(errors) == 2 and "hunter2" not in str(errors)


def test_a_file_is_read_from_where_the_playbook_was_started(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "policy").write_bytes(b"\xff\r\n")
    values, _ = read(kube_control_plane_extra_files={"a": {"src": "policy"}})
    assert values == {"kube_control_plane_extra_files": {"a": b"\xff\r\n"}}


def test_an_alias_gives_the_setting_and_must_not_contradict_it():
    assert read(cluster_name="a.example") == ({"dns_domain": "a.example"}, [])
    assert "alias cluster_name" in read(cluster_name="a.example", dns_domain="b.example")[1][0]


def test_layers_merge_in_the_order_of_their_suffixes():
    values, _ = read(
        kubelet_config_extra_args__2_host={"evictionHard": {"b": "host"}},
        kubelet_config_extra_args__1_group={"evictionHard": {"a": "group", "b": "group"}, "list": [2]},
        kubelet_config_extra_args={"evictionHard": {"a": "all", "c": "all"}, "list": [1]},
    )
    assert values["kubelet_config_extra_args"] == {"evictionHard": {"a": "group", "b": "host", "c": "all"}, "list": [2]}


def test_a_null_in_a_layer_takes_out_a_key_of_our_own():
    fleet = Fleet("cp1", "w1", kubelet_config_extra_args={"maxPods": 50})
    outcome = fleet.set("w1", kubelet_config_extra_args__w1={"staticPodPath": None}).plan()
    assert "staticPodPath" in outcome.text("cp1", "config.yaml")
    assert "staticPodPath" not in outcome.text("w1", "config.yaml")


def test_a_setting_of_the_cluster_reaches_hosts_that_do_not_set_it():
    values = parser.read(DECLARED, {"cp1": {}, "w1": {"kube_version": "1.34.3", "ip": "192.0.2.1"}}, Problems())
    assert values["cp1"] == {"kube_version": "1.34.3"}


def test_hosts_must_agree_on_a_setting_of_the_cluster():
    fleet = Fleet(kube_version="1.34.3").set("w1", kube_version="v1.34.3").set("w2", kube_version="1.33.4")
    assert '"1.34.3" on cp1, cp2, cp3, w1; "1.33.4" on w2' in fleet.refusal()


def test_a_near_miss_is_warned_of():
    assert "Did you mean kube_version?" in warnings("kube_verison")[0]
    assert "Did you mean kube_version?" in warnings("KUBE_VERSION")[0]
    assert "Did you mean node_labels?" in warnings("node_label__gpu_hosts")[0]
    assert warnings("ansible_host", "cluster_name", "node_labels__gpu", "ntp_servers") == []


def test_a_layer_on_a_setting_that_takes_none_is_warned_of():
    assert "node_taints takes no __SUFFIX" in warnings("node_taints__gpu")[0]
