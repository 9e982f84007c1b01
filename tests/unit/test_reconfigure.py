"""Every declared setting, changed on a running cluster and then taken away."""

import functools
import json

import pytest

from ansible_collections.keelson.k8s.plugins.module_utils.pki.rings import Key
from ansible_collections.keelson.k8s.plugins.plugin_utils.addons import registry
from ansible_collections.keelson.k8s.plugins.plugin_utils.addons.calico.addon import Calico
from ansible_collections.keelson.k8s.plugins.plugin_utils.addons.gateway_api.addon import GatewayApi
from ansible_collections.keelson.k8s.plugins.plugin_utils.addons.local_path_provisioner.addon import LocalPath
from ansible_collections.keelson.k8s.plugins.plugin_utils.addons.metallb.addon import MetalLb
from ansible_collections.keelson.k8s.plugins.plugin_utils.checks import given_keys
from ansible_collections.keelson.k8s.plugins.plugin_utils.cluster import hosts
from ansible_collections.keelson.k8s.plugins.plugin_utils.problems import Problems
from tests.authorities import Issued, as_settings
from tests.unit.fleet import Fleet, running

DECLARED = hosts.all_declarations()
COMPONENTS = "kube-apiserver! kube-controller-manager! kube-scheduler!"
SECOND_ADDRESS = "192.0.2.99"
GATE, FLAG, URL = ["Example=true"], {"v": 2}, "https://example.com/a.yaml"
RECIPIENT = "age1ql3z7hjy54pw3hyww5ayyfg7zqgvc7w3j2elw8zmrj2kg5sfn9aqmcac8p"
REMOTE = {
    "etcd_backup_store": "s3:bucket",
    "etcd_backup_rclone_config": "[s3]\ntype = s3",
    "etcd_backup_recipients": RECIPIENT,
}
OBJECT = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}}
OIDC = {
    "kube_oidc_auth": True,
    "kube_oidc_url": "https://example.com",
    "kube_oidc_client_id": "a",
    "kube_oidc_groups_claim": "groups",
}
OWN_CA = Issued("CN=Example")
PROXY, VIP = {"https_proxy": "proxy.example.com"}, {"kube_vip_address": "192.0.2.200"}
SHORT = {"the backup store": "store", "the cluster's record": "record", "etcd and the keys": "snapshot"}

# They steer a run or another playbook, and leave nothing on the cluster.
STEERING = """
    artifacts_dir download_checksums etcd_backup_allow_unencrypted etcd_backup_identity etcd_skip_version_check
    kube_fail_on_drift kube_hold_take_over kube_hold_timeout kube_wait_timeout kubeconfig_localhost
    minimal_master_memory_mb minimal_node_memory_mb render_dir smoke_image download_mirror kubespray_ignore
    kube_upgrade_batch kube_drain_timeout kube_maintenance_tasks kube_maintenance_check kube_maintenance_reboot
    kube_maintenance_reboot_timeout kube_allow_downgrade kube_migrate_storage kube_upgrade_rehearsal kube_ca_lifetime
    download_servers download_run_once dl_k8s_io_url github_url bundle_architectures bundle_static_containerd
    bundle_images
""".split()  # noqa: SIM905

# They need hosts or files of a special kind, and are changed in test_sites.py, test_bundle.py and test_adoption.py.
OF_SITES = """
    bundle_dir host_firewall host_firewall_sources ip6 ipv6_stack kube_pods_subnet_ipv6 kube_service_addresses_ipv6
    kube_network_node_prefix_ipv6 etcd_external_endpoints etcd_external_ca etcd_external_certificate etcd_external_key
    containerd_foreign coredns_foreign kube_proxy_foreign kube_apiserver_worker_port
""".split()  # noqa: SIM905

# What has to be on for the settings with that prefix to matter, and the add-on's workload.
ADDONS = {
    "kube_proxy": ({}, "DaemonSet/kube-proxy"),
    "cilium": ({"kube_network_plugin": "cilium"}, "DaemonSet/cilium"),
    "flannel": ({}, "DaemonSet/kube-flannel-ds"),
    "calico_tigera": ({"kube_network_plugin": "calico-tigera"}, "Deployment/tigera-operator"),
    "calico": ({"kube_network_plugin": "calico"}, "DaemonSet/calico-node"),
    "custom_cni": ({"kube_network_plugin": "custom", "custom_cni_manifests": URL}, "DaemonSet/a"),
    "coredns": ({}, "Deployment/coredns"),
    "local_path_provisioner": ({"local_path_provisioner_enabled": True}, "Deployment/local-path-provisioner"),
    "metallb": ({"metallb_addresses": "198.51.100.0/28"}, "Deployment/controller"),
    "metrics_server": ({}, "Deployment/metrics-server"),
    "dashboard": ({"dashboard_enabled": True}, "Deployment/headlamp"),
    "headlamp": ({"dashboard_enabled": True}, ""),
    "network_policy": ({}, "DaemonSet/network-policy"),
    "ingress": ({"ingress_enabled": True}, "DaemonSet/traefik"),
    "traefik": ({"ingress_enabled": True}, ""),
    "gateway_api": ({"gateway_api_enabled": True}, ""),
    "cert_manager": ({"cert_manager_enabled": True}, "Deployment/cert-manager"),
}

# A value, all that it touches (with ! what restarts), and the other settings that it needs.
CHANGES = {
    "kube_cluster_name": ("other", "record"),
    "kube_version": (
        "1.36.2",
        f"snapshot record tools backup kubelet! {COMPONENTS} addons",
        {"kube_version": "1.36.1"},
    ),
    "host_packages": ("jq", "host"),
    "host_kernel_modules": ("dummy", "host"),
    "host_sysctls": ({"vm.swappiness": 1}, "host"),
    "host_swap": ("keep", "kubelet!"),
    "containerd_version": ("2.3.9", "record containerd!"),
    "runc_version": ("1.9.9", "record containerd!"),
    "cni_version": ("1.9.9", "record containerd!"),
    "containerd_extra_config": ({"debug": {"level": "debug"}}, "containerd!"),
    "registry_mirror": ("https://example.com", "containerd"),
    **{f"{name}_image_repo": ("example.com/a", "containerd") for name in ("kube", "gcr", "docker", "quay", "github")},
    "containerd_registries_mirrors": ([{"prefix": "a.example.com", "server": "b.example.com"}], "containerd"),
    "containerd_registry_auth": ([{"registry": "example.com", "username": "a", "password": "b"}], "containerd!"),
    **dict.fromkeys(("http_proxy", "https_proxy"), ("proxy.example.com", "host containerd!")),
    **dict.fromkeys(("no_proxy", "additional_no_proxy"), ("example.com", "host containerd!", PROXY)),
    "https_proxy_cert_file": ("/etc/ca.pem", "host containerd!", PROXY),
    "loadbalancer_apiserver": ({"address": "192.0.2.200"}, "kube-apiserver!"),
    "kube_vip_address": ("192.0.2.200", "kube-apiserver! vip"),
    "kube_vip_interface": ("eth1", "vip", VIP),
    "kube_vip_router_id": (7, "vip", VIP),
    "kubelet_apiserver_endpoint": ("api.example.com", "balancer"),
    "kube_encrypt_secret_data": (False, "kube-apiserver!"),
    "crictl_enabled": (True, "containerd"),
    "crictl_version": ("1.36.9", "record containerd", {"crictl_enabled": True}),
    "etcd_version": ("3.6.99", "snapshot record etcd! tools backup command"),
    "etcd_listen_client_addresses": ("0.0.0.0", "etcd!"),
    "etcd_listen_peer_addresses": ("0.0.0.0", "etcd!"),
    "etcd_metrics_addresses": ("0.0.0.0", "etcd!"),
    "etcd_metrics_port": (2390, "etcd!"),
    "etcd_heartbeat_interval": (100, "etcd!"),
    "etcd_election_timeout": (5000, "etcd!"),
    "etcd_snapshot_count": (5000, "etcd!"),
    "etcd_quota_backend_bytes": (4 << 30, "etcd! command"),
    "etcd_extra_args": ({"log-level": "warn"}, "etcd!"),
    "etcd_extra_vars": ({"GOGC": 50}, "etcd!"),
    "etcd_backup_store": ("s3:other", "backup store", REMOTE),
    "etcd_backup_rclone_config": ("[s3]\ntype = sftp", "backup store", REMOTE),
    "etcd_backup_recipients": (RECIPIENT, "backup"),
    "etcd_backup_schedule": ("hourly", "backup command"),
    "etcd_backup_offsite": (False, "command"),
    "etcd_backup_keep": (3, "backup"),
    "etcd_backup_keep_manual": (3, "backup"),
    "etcd_backup_keep_days": (3, "backup"),
    "etcd_backup_directory": ("/srv/backups", "backup"),
    "etcd_backup_drill": (True, "backup"),
    "rclone_version": ("1.99.0", "record backup", REMOTE),
    "apiserver_loadbalancer_domain_name": ("api.example.com", "kube-apiserver!"),
    "supplementary_addresses_in_ssl_keys": ("api.example.com", "kube-apiserver!"),
    "kube_feature_gates": (GATE, f"{COMPONENTS} kubelet! addons"),
    "kube_apiserver_feature_gates": (GATE, "kube-apiserver!"),
    "kube_controller_feature_gates": (GATE, "kube-controller-manager!"),
    "kube_scheduler_feature_gates": (GATE, "kube-scheduler!"),
    "kube_apiserver_extra_args": (FLAG, "kube-apiserver!"),
    "kube_controller_extra_args": (FLAG, "kube-controller-manager!"),
    "kube_scheduler_extra_args": (FLAG, "kube-scheduler!"),
    "kube_apiserver_enable_admission_plugins": ("AlwaysPullImages", "kube-apiserver!"),
    "kube_apiserver_node_port_range": ("20000-30000", "kube-apiserver! addons"),
    "kube_control_plane_extra_files": ({"a": "b"}, COMPONENTS),
    "kube_certificate_lifetime": ("30d", f"pki etcd {COMPONENTS}"),
    "kube_key_type": ("rsa-2048", f"pki etcd {COMPONENTS}"),
    "auto_renew_certificates": (False, "renewal approval"),
    "kube_users": ([{"name": "a", "namespace": "a"}], "users"),
    "kube_bootstrap_token": ("abcdef.0123456789abcdef", "kube-apiserver! kube-controller-manager!"),
    "kube_oidc_auth": (True, "kube-apiserver!", {**OIDC, "kube_oidc_auth": False}),
    **{
        f"kube_oidc_{name}": (value, "kube-apiserver!", OIDC)
        for name, value in {
            "url": "https://other.example.com",
            "client_id": "other",
            "ca": OWN_CA.pem,
            "username_claim": "email",
            "username_prefix": "-",
            "groups_claim": "teams",
            "groups_prefix": "-",
        }.items()
    },
    "kube_apiserver_authentication_config": ({"anonymous": {"enabled": False}}, "kube-apiserver!"),
    "kube_apiserver_admission_config": ({"EventRateLimit": {"limits": [{"type": "Server"}]}}, "kube-apiserver!"),
    "kubelet_systemd_hardening": (True, "kubelet!"),
    "kubelet_secure_addresses": ("192.0.2.0/24", "kubelet!", {"kubelet_systemd_hardening": True}),
    "kubernetes_audit": (False, "kube-apiserver!"),
    "kube_audit_policy": ("{kind: Policy, rules: [{level: None}]}", "kube-apiserver!"),
    **{f"audit_log_max{name}": (5, "kube-apiserver!") for name in ("size", "backups", "age")},
    **{f"kube_pod_security_default_{mode}": ("baseline", "kube-apiserver!") for mode in ("enforce", "warn", "audit")},
    "kube_pod_security_exemptions_namespaces": ("a", "kube-apiserver!"),
    "kube_control_plane_metrics": (True, "etcd! kube-controller-manager! kube-scheduler! addons"),
    "kube_metrics_textfile_directory": ("/var/lib/textfiles", "metrics"),
    "kube_schedule_on_control_plane": (True, "nodes"),
    "node_labels": ({"a": "b"}, "nodes"),
    "node_annotations": ({"a": "b"}, "nodes"),
    "node_taints": ("a=b:NoSchedule", "nodes"),
    "kubelet_max_pods": (200, "host kubelet!"),
    "kubelet_config_extra_args": ({"podsPerCore": 5}, "kubelet!"),
    "kubelet_extra_args": (FLAG, "kubelet!"),
    "kubelet_feature_gates": (GATE, "kubelet!"),
    "kubelet_static_pods": ({"a": {"kind": "Pod"}}, "kubelet"),
    "flannel_vxlan_port": (4789, "addons"),
    "flannel_vxlan_direct_routing": (True, "addons"),
    "calico_veth_mtu": (1400, "addons"),
    "calico_ip_auto_method": ("interface=eth1", "addons"),
    "calico_wireguard_enabled": (True, "host addons"),
    "calico_node_extra_envs": ({"FELIX_VXLANPORT": 8472}, "addons"),
    "flannel_checksum_offload": (True, "host"),
    "kube_proxy_mode": ("ipvs", "host addons"),
    "kube_proxy_remove": (True, "kubelet addons", {"kube_network_plugin": "cilium"}),
    "coredns_version": ("1.99.0", "record addons"),
    **{
        f"{name}_version": ("9.0.0", "record addons")
        for name in ("cilium", "flannel", "headlamp", "metrics_server", "kube_router", "traefik", "cert_manager")
    },
    "gateway_api_version": (
        "9.0.0",
        "record addons",
        {"gateway_api_enabled": True, "download_checksums": {u.format("9.0.0"): "a" * 64 for u in GatewayApi.upstream}},
    ),
    "kube_network_policy": (False, "record addons"),
    "ingress_enabled": (True, "record addons", {}),
    "ingress_address": ("198.51.100.3", "addons", {"ingress_enabled": True, **ADDONS["metallb"][0]}),
    "gateway_api_enabled": (True, "record addons", {}),
    "cert_manager_enabled": (True, "record tools addons", {}),
    **{
        f"{name}_version": ("9.0.0", "record addons", {**ADDONS[name][0], "download_checksums": {url: "a" * 64}})
        for name, addon in (("calico", Calico), ("metallb", MetalLb), ("local_path_provisioner", LocalPath))
        for url in [next(iter(addon.upstream)).format("9.0.0")]
    },
    "helm_enabled": (True, "tools"),
    "helm_version": ("4.99.0", "record tools", {"helm_enabled": True}),
    "dashboard_enabled": (True, "record tools addons", {}),
    "metrics_server_enabled": (False, "record addons"),
    "metallb_enabled": (False, "record addons"),
    "metrics_server_replicas": (2, "addons", {"workers": 2}),
    "dashboard_url": (URL, "record addons", {}),
    "dashboard_sha256": ("a" * 64, "addons", {"dashboard_url": URL}),
    "local_path_provisioner_enabled": (True, "record addons", {}),
    "kube_helm_releases": ([{"name": "a", "chart": "oci://example.com/a", "version": "1.0.0"}], "tools addons"),
    **{
        name: (value, "addons")
        for name, value in {
            "kube_proxy_strict_arp": True,
            "kube_proxy_metrics_bind_address": "0.0.0.0:10249",
            "kube_proxy_feature_gates": GATE,
            "kube_proxy_config_extra_args": {"oomScoreAdj": -900},
            "cilium_values": {"a": 1},
            "calico_tigera_installation": {"variant": "Calico"},
            "custom_cni_preinstall_manifests": f"{URL}?first",
            "custom_cni_rbac_manifests": f"{URL}?rbac",
            "custom_cni_manifests": f"{URL}?other",
            "coredns_replicas": 3,
            "coredns_extra_config": "log",
            "upstream_dns_servers": "192.0.2.54",
            "coredns_stub_zones": {"example.com": "192.0.2.54"},
            "coredns_hosts": {"a.example.com": "192.0.2.54"},
            "local_path_provisioner_is_default_storageclass": False,
            "local_path_provisioner_claim_root": "/srv/volumes",
            "local_path_provisioner_helper_image": "example.com/busybox",
            "metallb_addresses": "198.51.100.16/28",
            "metallb_config": {"address_pools": {"more": {"ip_range": ["203.0.113.0/28"]}}},
            "metrics_server_metric_resolution": "30s",
            "headlamp_values": {"a": 1},
            "cert_manager_values": {"a": 1},
            "ingress_extra_args": FLAG,
            "kube_network_policy_strict": True,
            "kube_extra_manifests": URL,
        }.items()
    },
    **{
        f"{addon}_{suffix}": (value, "addons")
        for addon, (_, workload) in ADDONS.items()
        for kind, _, name in [workload.partition("/")]
        for suffix, value in {
            "patches": [{"kind": kind, "metadata": {"name": name, "labels": {"a": "b"}}}],
            "images": {"example.com/a": "example.com/b"},
            "resources": {"requests": {"cpu": "7m"}},
            "nodeselector": {"a": "b"},
        }.items()
        if f"{addon}_{suffix}" in DECLARED
    },
}

UNCHANGEABLE = {
    "dns_domain": "other.local",
    "kube_service_addresses": "10.96.0.0/16",
    "kube_pods_subnet": "10.244.0.0/16",
    "kube_network_node_prefix": 25,
    "kube_network_plugin": "calico",
    "kube_dns_address": "10.233.0.10",
    "coredns_service_name": "coredns",
    "kube_apiserver_port": 8443,
    "kube_apiserver_local_port": 8444,
    "flannel_backend_type": "host-gw",
    "calico_vxlan_mode": "CrossSubnet",
    "calico_ipip_mode": "CrossSubnet",
    "calico_pool_blocksize": 24,
    "calico_nat_outgoing": False,
    "ip": SECOND_ADDRESS,
    "etcd_advertise_address": SECOND_ADDRESS,
    "etcd_member_name": "other",
    "etcd_data_dir": "/srv/etcd",
    "containerd_storage_dir": "/srv/containerd",
    "kube_override_hostname": "other",
    "kube_encryption_key": "B" * 42 + "A=",
    **as_settings(OWN_CA),
}
# They seed a cluster or a rotation.
SEEDS = {
    "kube_encryption_key": ["kube_encryption_key"],
    **dict.fromkeys(as_settings(OWN_CA), ("kube_ca_certificate", "kube_ca_key")),
}


def needs(name):
    return next((on for addon, (on, _) in ADDONS.items() if name.startswith(f"{addon}_")), {})


def cluster_with(settings):
    return _cluster_with(json.dumps(settings))


@functools.cache
def _cluster_with(settings):
    given = json.loads(settings)
    fleet = Fleet("cp1", *(f"w{number}" for number in range(given.pop("workers", 0))), **given).converge()
    return fleet, through_the_api(fleet.plan())


def through_the_api(outcome):
    return {
        "nodes": outcome.steps["register"]["cp1"]["nodes"],
        "users": outcome.steps["register"]["cp1"]["users"],
        "addons": registry.order(outcome.plan.cluster, str)["steps"],
    }


def touched(outcome, before):
    items = outcome.changes.get("cp1", [])
    on_host = {SHORT.get(item["what"], item["what"]) + "!" * (item["action"] == "restart") for item in items}
    return on_host | {name for name, now in through_the_api(outcome).items() if now != before[name]}


def test_no_setting_is_forgotten():
    assert sorted([*CHANGES, *UNCHANGEABLE, *STEERING, *OF_SITES]) == sorted(DECLARED)
    assert {name for name, declared in DECLARED.items() if declared.fixed} <= {*UNCHANGEABLE, *OF_SITES}


@pytest.mark.parametrize("name", CHANGES)
def test_a_change_touches_only_what_it_concerns_and_taking_it_away_undoes_it(name):
    value, concerns, others = (*CHANGES[name], needs(name))[:3]
    fleet, before = cluster_with(others)
    changed = fleet.plan(**{name: value}, confirm=fleet.seen["cp1"].record.name)
    assert touched(changed, before) == set(concerns.split())
    for item in changed.changes.get("cp1", ()):
        # A switch brings the settings that it governs into play.
        because = [each for each in item["because"] if not (name == "kube_oidc_auth" and each in OIDC.keys() - {name})]
        assert because == [name] or item["what"] in SHORT or item["action"] == "install"

    # Unset, a version or a name stays as it is.
    if not name.endswith(("_version", "_name")):
        later, after = cluster_with({**others, name: value})
        undone = later.plan(**{name: others.get(name)})
        assert touched(undone, after) == set(concerns.split()) and through_the_api(undone) == before


@pytest.mark.parametrize("name", UNCHANGEABLE)
def test_what_cannot_change_is_refused_with_the_reason(name):
    fleet = running("cp1").finds("cp1", rings=dict.fromkeys(("kubernetes", "encryption"), (Key("another", ""),)))
    fleet.finds("cp1", addresses={**fleet.seen["cp1"].addresses, f"{SECOND_ADDRESS}/24": "eth0"})
    if name in SEEDS:
        problems = Problems()
        given_keys.check(fleet.cluster(problems, **{each: UNCHANGEABLE[each] for each in SEEDS[name]}), problems)
        name, refusals = SEEDS[name][0], problems.errors
    else:
        refusals = fleet.refusals(**{name: UNCHANGEABLE[name]})
    assert any(name in line and "cannot change" in line and DECLARED[name].fixed in line for line in refusals)
