"""What becomes of Kubespray's names. Those of containerd and the pod networks have files of their own."""

import base64
import json
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from ansible_collections.keelson.k8s.plugins.plugin_utils.checks import checklist
from ansible_collections.keelson.k8s.plugins.plugin_utils.cluster import hosts
from ansible_collections.keelson.k8s.plugins.plugin_utils.problems import Problems
from ansible_collections.keelson.k8s.plugins.plugin_utils.settings import parser
from ansible_collections.keelson.k8s.plugins.plugin_utils.settings.kubespray import facts, reading, verdicts
from bench import deciding
from tests.authorities import Issued
from tests.hardening import GUIDE
from tests.unit.fleet import Fleet, running

DECLARED = hosts.all_declarations()
FOREIGN = sorted(facts.names() - parser.plain_spellings(DECLARED).keys())
API, KUBELET, PROXY = "kube_apiserver_extra_args", "kubelet_config_extra_args", "kube_proxy_config_extra_args"
FILES, URL = "kube_control_plane_extra_files", "https://hook.example.com/a/?b=c"
CA = Issued("CN=Example").pem
ENCODED_CA = base64.b64encode(CA.encode()).decode()
OIDC = {"kube_oidc_auth": True, "kube_oidc_url": "https://id.example.com", "kube_oidc_client_id": "k"}
AUDIT = {"kubernetes_audit_webhook": True, "audit_webhook_server_url": URL}
USUAL = [{"type": "Node", "name": "node"}, {"type": "RBAC", "name": "rbac"}]
HARDENED = {**GUIDE, "kubelet_secure_addresses": "link-local 198.51.100.7"}


def read(**given):
    problems = Problems()
    values = reading.read(DECLARED, {"cp1": given}, problems)["cp1"]
    problems.insist()
    return values, problems.errors, problems.warnings


def at(values, path):
    for key in path.split("/"):
        values = values[key]
        values = json.loads(values) if isinstance(values, bytes) and values.startswith(b"{") else values
    return values


def test_the_table_is_whole():
    named = {name for topic in reading.TOPICS.values() for name in topic.NAMES}
    assert not {name for name in named if "*" not in name} - set(FOREIGN)
    assert sum(len(topic.NAMES) for topic in reading.TOPICS.values()) == len(named)
    assert facts.switches() <= {*facts.names(), *DECLARED}


def test_no_default_is_spoken_of_or_fails_to_parse():
    """With every feature off, and then with those on that we have."""
    defaults = {name: facts.default(name) for name in FOREIGN if name != "metrics_server_kubelet_insecure_tls"}
    ours = dict.fromkeys(("cert_manager_enabled", "local_path_provisioner_enabled", "metallb_enabled"), True)
    for others in ({}, ours):
        assert read(**defaults, **others)[1:] == ([], [])


def test_names_of_a_feature_that_is_off_pass_whatever_their_value():
    given = {"cilium_enable_hubble": True, "audit_webhook_mode": "?", "cinder_password": reading.Unknown("no")}
    assert read(**given, kube_ovn_hw_offload=True, docker_storage_options="-s") == ({}, [], [])


def test_a_switch_in_one_group_holds_for_the_names_in_another():
    problems = Problems()
    found = reading.read(
        DECLARED, {"cp1": {"kubernetes_audit_webhook": True}, "e1": {"audit_webhook_server_url": URL}}, problems
    )
    assert "audit-webhook-config-file" in found["cp1"][API] and not problems.warnings


@pytest.mark.parametrize(
    ("given", "path", "expected"),
    [
        ({"tls_min_version": "versiontls13"}, "kube_scheduler_extra_args/tls-min-version", ["VersionTLS13"]),
        ({"tls_min_version": "VersionTLS13", KUBELET: {"tlsMinVersion": "x"}}, f"{KUBELET}/tlsMinVersion", "x"),
        ({"kube_api_runtime_config": ["a=true", "b=false"]}, f"{API}/runtime-config", ["a=true,b=false"]),
        ({"kube_api_aggregator_routing": "yes"}, f"{API}/enable-aggregator-routing", ["true"]),
        ({"event_ttl_duration": "3h"}, f"{API}/event-ttl", ["3h"]),
        ({"kube_profiling": True}, "kube_controller_extra_args/profiling", ["true"]),
        ({"audit_log_path": "-"}, f"{API}/audit-log-path", ["-"]),
        (
            {"audit_log_hostpath": "/var/log/kubernetes/a"},
            f"{API}/audit-log-path",
            ["/var/log/kubernetes/a/kube-apiserver-audit.log"],
        ),
        ({"audit_policy_custom_rules": "- level: None\n"}, "kube_audit_policy/rules", [{"level": "None"}]),
        (AUDIT, f"{API}/audit-webhook-batch-max-wait", ["1s"]),
        (
            {**AUDIT, "audit_webhook_server_extra_args": {"insecure-skip-tls-verify": "true"}},
            f"{FILES}/kubespray-audit-webhook-config.json/clusters",
            [{"name": "webhook", "cluster": {"server": URL, "insecure-skip-tls-verify": True}}],
        ),
        ({**OIDC, "kube_oidc_ca_cert": ENCODED_CA, "kube_oidc_ca_file": "/a/b"}, "kube_oidc_ca", CA.encode()),
        (
            {"kube_apiserver_use_authorization_config_file": True},
            f"{FILES}/kubespray-authorization-config.json/authorizers",
            USUAL,
        ),
        ({"kube_apiserver_use_authorization_config_file": True}, f"{API}/authorization-mode", []),
        ({"kube_apiserver_tracing": True}, f"{FILES}/kubespray-tracing-config.json/samplingRatePerMillion", 100),
        (
            {"kube_scheduler_client_conn_extra_opts": {"qps": 9}},
            f"{FILES}/kubespray-config.json/clientConnection/kubeconfig",
            "/etc/kubernetes/scheduler.conf",
        ),
        ({"kube_pod_security_use_default": True}, "kube_pod_security_default_enforce", "baseline"),
        ({"kube_asymmetric_encryption_algorithm": "RSA-4096"}, "kube_key_type", "rsa-4096"),
        ({"kube_cert_validity_period": "48h"}, "kube_certificate_lifetime", 172800),
        ({"etcd_compaction_retention": 8}, "etcd_extra_args/auto-compaction-retention", ["8"]),
        ({"etcd_tls_cipher_suites": ["TLS_A", "TLS_B"]}, "etcd_extra_args/cipher-suites", ["TLS_A,TLS_B"]),
        (
            {
                "loadbalancer_apiserver_localhost": "no",
                "loadbalancer_apiserver": {"address": "2001:DB8::1", "port": "8443"},
            },
            "kubelet_apiserver_endpoint",
            "https://[2001:db8::1]:8443",
        ),
        (
            {"kubelet_custom_flags": "--node-labels='a=b,c=d'  --v 4"},
            "kubelet_extra_args",
            {"node-labels": ["a=b,c=d"], "v": ["4"]},
        ),
        (
            {"cloud_provider": "external", "external_cloud_provider": "manual"},
            "kubelet_extra_args/cloud-provider",
            ["external"],
        ),
        ({"kube_log_level": 4}, "kubelet_extra_args/v", ["4"]),
        (
            {"system_reserved": True, "system_cpu_reserved": 1},
            f"{KUBELET}/systemReserved",
            {"cpu": "1", "memory": "512Mi", "ephemeral-storage": "500Mi", "pid": "1000"},
        ),
        ({"eviction_hard": "{memory.available: 7%}"}, f"{KUBELET}/evictionHard", {"memory.available": "7%"}),
        ({"kubelet_fail_swap_on": False}, f"{KUBELET}/memorySwap/swapBehavior", "LimitedSwap"),
        ({"kubelet_fail_swap_on": False}, "host_swap", "keep"),
        ({"kubelet_shutdown_grace_period": "2m"}, f"{KUBELET}/shutdownGracePeriodCriticalPods", "20s"),
        ({"kubelet_protect_kernel_defaults": True}, "host_sysctls/kernel.panic", "10"),
        ({"additional_sysctl": [{"name": "vm.max_map_count", "value": 7}]}, "host_sysctls", {"vm.max_map_count": "7"}),
        ({"files_repo": "https://files.example.com/"}, "download_mirror", "https://files.example.com"),
        ({"registry_host": "Images.example.com:5000"}, "quay_image_repo", "images.example.com:5000"),
        ({"kube_proxy_scheduler": "lc"}, f"{PROXY}/ipvs/scheduler", "lc"),
        ({"kube_proxy_masquerade_all": "yes"}, f"{PROXY}/nftables/masqueradeAll", True),
        ({"kube_proxy_nodeport_addresses": "[10.0.0.0/8]"}, f"{PROXY}/nodePortAddresses", ["10.0.0.0/8"]),
        (
            {"nodelocaldns_external_zones": [{"zones": ["A.test:53"], "nameservers": ["192.0.2.1"], "cache": 5}]},
            "coredns_stub_zones",
            {"a.test": ["192.0.2.1"]},
        ),
        (
            {"dns_etchosts": "# ours\n192.0.2.1 a.test a # one\n\n"},
            "coredns_hosts",
            {"a.test": "192.0.2.1", "a": "192.0.2.1"},
        ),
        (
            {"enable_coredns_k8s_external": True, "coredns_extra_config": "log"},
            "coredns_extra_config",
            ["k8s_external k8s_external.local", "log"],
        ),
        ({"dns_memory_limit": "1Gi"}, "coredns_resources/limits/memory", "1Gi"),
        ({"metrics_server_requests_cpu": "7m"}, "metrics_server_resources/requests/cpu", "7m"),
        ({"metallb_enabled": True, "metallb_ip_range": ["198.51.100.0/28"]}, "metallb_config/layer2", ["loadbalanced"]),
        (
            {"cert_manager_enabled": True, "cert_manager_affinity": {"a": 1}},
            "cert_manager_values/webhook/affinity",
            {"a": 1},
        ),
    ],
)
def test_an_honoured_name_becomes_what_it_means(given, path, expected):
    values, errors, _ = read(**given)
    assert not errors and at(values, path) == expected


def test_kube_proxy_has_each_field_that_a_name_becomes():
    names = [name for name in FOREIGN if name.startswith("kube_proxy_") and name in reading.listed()]
    given = {name: facts.default(name) for name in names} | {"kube_proxy_nodeport_addresses": "192.0.2.0/24"}
    assert len(names) > 20 and not Fleet("cp1").plan(**given).warnings


def test_what_the_sample_sets_at_its_default_changes_nothing():
    assert read(event_ttl_duration="1h0m0s", kube_log_level="2", kube_api_anonymous_auth=True) == ({}, [], [])


@pytest.mark.parametrize(
    ("given", "remedy"),
    [
        ({"cloud_provider": "external"}, "kube_extra_manifests"),
        ({"container_manager": "docker"}, "Only containerd"),
        ({"kube_token_auth": True}, "kube_users"),
        ({"kube_encryption_algorithm": "kms"}, "kube_encryption_key"),
        ({"kube_encryption_resources": ["secrets", "configmaps"]}, "encrypt the disk"),
        ({"vsphere_csi_enabled": "yes"}, "kube_helm_releases"),
        ({"access_ip": "203.0.113.1", "ip": "192.0.2.11"}, "etcd_advertise_address"),
        ({"skydns_server": "10.233.0.3", "kube_service_addresses": "10.96.0.0/12"}, "kube_service_addresses"),
        ({"authorization_modes": ["AlwaysAllow"]}, "Node and RBAC"),
        ({"authorization_modes": ["Node", "RBAC", "Webhook"]}, "kube_webhook_authorization_url"),
        ({"kube_webhook_authorization": True, "kube_webhook_authorization_url": URL}, "Add Webhook"),
        (
            {
                "kube_apiserver_use_authorization_config_file": True,
                "kube_apiserver_authorization_config_authorizers": [*USUAL, {"type": "Webhook", "webhook": None}],
            },
            FILES,
        ),
        ({"kube_log_level": "loud"}, "number"),
        ({"kubernetes_audit_webhook": True}, "audit_webhook_server_url"),
        ({"audit_log_hostpath": "/srv/audit"}, "/var/log/kubernetes"),
        ({"kube_oidc_ca_file": "/etc/ca.pem", **OIDC}, "Set kube_oidc_ca"),
        ({"tls_cipher_suites": ["TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384"]}, "HTTP/2"),
        ({"kube_apiserver_disable_admission_plugins": "NodeRestriction"}, "switched on too"),
        ({"kube_scheduler_bind_address": "192.0.2.11"}, "loopback"),
        ({"kubelet_enforce_node_allocatable": "pods,kube-reserved"}, "no cgroup"),
        ({"kubelet_shutdown_grace_period": "10s"}, "critical pods' 20s"),
        ({"metallb_speaker_enabled": False, "metallb_enabled": True}, "kube_extra_manifests"),
        ({"tls_min_version": reading.Unknown("'mine' is undefined")}, "'mine' is undefined"),
    ],
)
def test_a_refusal_names_the_way_and_can_be_waived(given, remedy):
    name = next(iter(given))
    (error,) = read(**given)[1]
    assert f"{name} " in error and remedy in error and "kubespray_ignore" in error
    assert not read(**given, kubespray_ignore=f"other, {name}")[1]


def test_a_refusal_shows_no_secret():
    peers = {"metallb_enabled": True, "metallb_peers": [{"password": "swordfish"}]}
    errors = read(kube_encrypt_token="swordfish", **peers, **AUDIT, audit_webhook_server_extra_args=["swordfish"])[1]
    assert len(errors) == 3 and "swordfish" not in str(errors)


def test_the_rest_share_one_warning():
    fleet = Fleet("cp1", "w1", ntp_enabled=True, kube_owner="root").set("w1", bin_dir="/opt/bin", retry_stagger=9)
    (warning,) = fleet.plan().plan.problems.warnings
    assert "here: bin_dir, ntp_enabled, retry_stagger. " in warning
    assert not fleet.plan(kubespray_ignore=["*_dir", "ntp_enabled", "retry_stagger"]).warnings


@pytest.mark.parametrize("operation", checklist.OPERATIONS)
def test_a_refusal_stops_only_what_would_have_to_meet_it(operation):
    problems = Problems()
    checklist.run(operation, running("cp1").cluster(problems, kube_token_auth=True, tls_min_version=1.3), problems)
    stops = operation in (checklist.CLUSTER, checklist.MACHINES, checklist.ROTATE, checklist.ADOPT)
    said, unsaid = (problems.errors, problems.warnings)[:: 1 if stops else -1]
    assert "kube_token_auth" in str(said) and "tls_min_version" in str(said) and "kubespray_ignore" not in str(unsaid)


def test_the_hardening_guide_is_honoured_without_a_word():
    outcome = Fleet("cp1", "w1").plan(**HARDENED)
    plugins = {
        each["name"]: each["configuration"]
        for each in json.loads(outcome.text("cp1", "admission-control-config.yaml"))["plugins"]
    }
    assert not outcome.warnings
    assert plugins["EventRateLimit"]["limits"][0] == {"type": "Namespace", "qps": 1, "burst": 5, "cacheSize": 500}
    assert set(plugins["PodSecurity"]["defaults"].values()) == {"restricted"}
    allowed = "IPAddressAllow=localhost 10.233.64.0/18 192.0.2.12 192.0.2.11 link-local 198.51.100.7/32\n"
    assert allowed in outcome.text("w1", "kubelet.service")


def test_a_hardened_kubelet_lets_in_the_nodes_and_not_their_neighbours():
    unit = Fleet("cp1", "w1", "w2").plan(kubelet_systemd_hardening=True).text("cp1", "kubelet.service")
    assert "IPAddressDeny=any\n" in unit and " link-local 192.0.2.11/32 192.0.2.12/31\n" in unit
    old = Fleet("cp1", **{KUBELET: {"failCgroupV1": False}}).finds("cp1", cgroup_version=1)
    assert "only if v2" in old.plan(kubelet_systemd_hardening=True).warnings


def test_a_plugin_that_would_crash_the_api_server_is_refused():
    said = Fleet("cp1").refusal(kube_apiserver_enable_admission_plugins=["EventRateLimit"])
    assert "Set EventRateLimit.limits in kube_apiserver_admission_config" in said


def test_an_audit_webhook_has_a_policy_though_no_log_is_written():
    unit = Fleet("cp1").plan(**AUDIT, kubernetes_audit=False).text("cp1", "kube-apiserver.service")
    assert "--audit-policy-file" in unit and "--audit-log-path" not in unit


def test_anonymous_requests_are_barred_beside_flags_for_oidc_too():
    outcome = Fleet("cp1").plan(kube_api_anonymous_auth=False, **{API: {"oidc-client-id": "k"}})
    assert "--anonymous-auth=false" in outcome.text("cp1", "kube-apiserver.service") and not outcome.warnings


def test_structured_authentication_takes_the_place_of_the_one_provider():
    jwt = [{"issuer": {"url": "https://other.example.com", "audiences": ["a"]}}]
    given = {"kube_apiserver_use_authentication_config_file": True, "kube_apiserver_authentication_config_jwt": jwt}
    config = json.loads(Fleet("cp1").plan(**OIDC, **given).text("cp1", "authentication-config.yaml"))
    assert config["jwt"] == jwt and len(config["anonymous"]["conditions"]) == 3


def test_only_an_inventory_of_kubespray_hears_of_the_prefixes_of_oidc():
    (warning,) = read(**OIDC, kube_oidc_groups_claim="groups", ndots=2)[2]
    assert 'kube_oidc_username_prefix: "https://id.example.com#" and kube_oidc_groups_prefix: "-"' in warning
    assert not read(**OIDC)[2] and not read(**OIDC, ndots=2, kube_oidc_username_prefix="oidc:")[2]


def test_a_name_of_kubespray_gets_no_suggestion_but_is_one():
    problems = Problems()
    parser.warn_of_typos(DECLARED, ["kubelet_secomp_default", "bin_dirs"], problems, reading.worth_suggesting())
    assert [each.rpartition(" ")[2] for each in problems.warnings] == ["kubelet_seccomp_default?"]
    assert reading.verdict_on("bin_dir").verdict == verdicts.IGNORED


def test_ansible_reads_expressions_and_the_variables_of_a_group_without_hosts(tmp_path):
    fleet, written = Fleet("cp1"), tmp_path / "written"
    fleet.with_transport_keys()
    inventory = deciding.inventory_of(fleet)
    inventory["k8s_cluster"] = {
        "vars": {
            "kube_pods_subnet": "10.200.0.0/16",
            "containerd_state_dir": "/run/containerd",
            # Kubespray's own, which needs a filter of another collection.
            "skydns_server": "{{kube_service_addresses|F('net')|F(3)|F('address')}}".replace(
                "F", "ansible.utils.ipaddr"
            ),
            "kubeadm_certificate_key": f"{{{{ lookup('password', '{written}') }}}}",
            "cinder_csi_enabled": "{{ 1 == 2 }}",
            "kube_oidc_ca_file": "{{ nowhere }}",
            "dns_mode": "{{ kube_cert_dir }} {{ kube_pods_subnet }} {{ kube_service_addresses }}",
            "tls_min_version": "{{ nowhere }}",
        }
    }
    (tmp_path / "hosts.yml").write_text(yaml.safe_dump(json.loads(json.dumps(inventory))))
    checkout = Path(__file__).parents[2]
    playbooks = (checkout / "playbooks/plays/regroup.yml", deciding.PLAYBOOK)
    command = [
        Path(sys.executable).with_name("ansible-playbook"),
        "-i",
        tmp_path / "hosts.yml",
        *playbooks,
        "-t",
        "decide",
    ]
    run = subprocess.run(command, cwd=checkout, input="", stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    refusals = sorted({line for line in run.stdout.splitlines() if line.startswith("- ")})
    assert len(refusals) == 2, run.stdout
    assert 'dns_mode is "/etc/kubernetes/ssl 10.200.0.0/16 10.233.0.0/18", which is refused' in refusals[0]
    assert "tls_min_version cannot be worked out: 'nowhere' is undefined" in refusals[1]
    assert not written.exists() and "Did you mean" not in run.stdout


@pytest.mark.parametrize("value", ["'", -1, True, [], [None], [{}], [[]], {"a": None}, {"a": {}}])
def test_a_value_of_any_shape_gets_a_verdict_or_a_sentence(value):
    for name in (name for name in FOREIGN if reading.verdict_on(name).verdict == verdicts.HONOURED):
        switched_on = {switch: states[0] for switch, states in facts.of(name).switches}
        errors = read(**{**switched_on, name: value})[1]
        assert all("kubespray_ignore" in error for error in errors if f"{name} " in error)


def test_a_default_passes_however_it_is_written():
    given = {"container_manager": "Containerd", "kube_token_auth": 0, "gvisor_enabled": "n"}
    assert not any(read(**given, kube_encryption_resources='["secrets"]')[1:])
    assert read(kube_token_auth=1)[1] and not read(kube_token_auth=1, kubespray_ignore="kube_tok*")[1]


def test_a_name_for_calico_needs_the_network_to_be_named():
    for name in ("peer_with_router", "calico_wireguard_enabled"):
        (error,) = read(**{name: True})[1]
        assert f"{name} is for Calico" in error and "Set kube_network_plugin" in error
        assert not read(**{name: False})[1]
    assert not read(peer_with_router=True, kube_network_plugin="flannel")[1]


def test_a_pattern_waives_no_name_that_is_honoured():
    def config(waived):
        return (
            Fleet("cp1")
            .plan(kubelet_seccomp_default=True, kubespray_ignore=[waived])
            .text("cp1", "kubelet/config.yaml")
        )

    assert '"seccompDefault": true' in config("kubelet_*")
    assert '"seccompDefault": true' not in config("kubelet_seccomp_default")
