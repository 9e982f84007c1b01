"""The flags of the control plane, its certificates, etcd, and the way to the API."""

from __future__ import annotations

from typing import Any

from ....module_utils import layout
from ....module_utils.pki.certificate import KEY_TYPES
from .. import kinds, pki
from ..endpoints import endpoint, in_url
from ..kinds import Kind, boolean, integer, list_of
from ..parser import Values, layered
from .verdicts import (
    Name,
    control_plane_file,
    detail,
    doubtful,
    flag,
    folded,
    given,
    go_duration,
    honoured,
    ignored,
    into,
    refused,
    unless_default,
    with_loopback,
    word,
)

APISERVER, CONTROLLER, SCHEDULER = ALL = tuple(
    f"kube_{each}_extra_args" for each in ("apiserver", "controller", "scheduler")
)
ETCD, KUBELET = "etcd_extra_args", "kubelet_config_extra_args"
SCHEDULER_PARTS = {
    "kube_scheduler_profiles": ("profiles", list_of(kinds.mapping)),
    "kube_scheduler_extenders": ("extenders", list_of(kinds.mapping)),
    "kube_scheduler_client_conn_extra_opts": ("clientConnection", kinds.mapping),
    "kube_scheduler_leader_elect_extra_opts": ("leaderElection", kinds.mapping),
    "kube_scheduler_config_extra_opts": ("", kinds.mapping),
}
ciphers = list_of(kinds.matching("cipher", r"TLS_[A-Z0-9_]+", "Give names such as TLS_AES_128_GCM_SHA256."))


@kinds.kind("TLS version")
def _tls_version(value: Any) -> str:
    if folded.parse(value) not in [f"versiontls1{minor}" for minor in range(4)]:
        raise ValueError("Use VersionTLS12 or VersionTLS13.")
    return f"VersionTLS1{word.parse(value)[-1]}"


def _tls(option: str, key: str, kind: Kind[Any]) -> Name:
    def effect(value: Any, values: Values) -> Values:
        listed = values.get("tls_cipher_suites")
        needs_one = option == "tls-cipher-suites" and listed and values.get("tls_min_version") != "VersionTLS13"
        if needs_one and not any(each.startswith("TLS_ECDHE") and "AES_128_GCM" in each for each in value):
            raise ValueError("HTTP/2 needs TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256. Add it.")
        return {**flag(option, kind, *ALL).effect(value, values), KUBELET: {key: value}} if value else {}

    return honoured(kind, "Holds for the control plane and the kubelet.", effect, per_host=True)


def _scheduler(_: Any, values: Values) -> Values:
    # With a file, the scheduler heeds no flag for its kubeconfig or for profiling.
    config: dict[str, Any] = {
        "apiVersion": "kubescheduler.config.k8s.io/v1",
        "kind": "KubeSchedulerConfiguration",
        "clientConnection": {"kubeconfig": f"{layout.KUBERNETES}/scheduler.conf"},
        "enableProfiling": values.get("kube_profiling", False),
    }
    parts = {key: values[name] for name, (key, _) in SCHEDULER_PARTS.items() if values.get(name)}
    for key, part in parts.items():
        config = layered(config, {key: part} if key else part)
    return control_plane_file(SCHEDULER, "config", config) if parts else {}


def _tracing(on: bool, values: Values) -> Values:
    config = {
        "apiVersion": "apiserver.config.k8s.io/v1beta1",
        "kind": "TracingConfiguration",
        "endpoint": given("kube_apiserver_tracing_endpoint", values),
        "samplingRatePerMillion": given("kube_apiserver_tracing_sampling_rate_per_million", values),
    }
    return control_plane_file(APISERVER, "tracing-config-file", config) if on else {}


def _through_the_balancer(local: bool, values: Values) -> Values:
    front = values.get("loadbalancer_apiserver", {})
    name = values.get("apiserver_loadbalancer_domain_name") or front.get("address")
    port = front.get("port") or values.get("kube_apiserver_port", 6443)
    return {} if local or not name else {"kubelet_apiserver_endpoint": endpoint(port).parse(in_url(name))}


NAMES = {
    "tls_min_version": _tls("tls-min-version", "tlsMinVersion", _tls_version),
    "tls_cipher_suites": _tls("tls-cipher-suites", "tlsCipherSuites", ciphers),
    "kube_profiling": honoured(
        boolean,
        "Becomes `profiling` of all three.",
        lambda on, _: {setting: {"profiling": ["true"]} for setting in ALL if on},
        per_host=True,
    ),
    **{
        name: flag(option, kind, APISERVER)
        for name, (option, kind) in {
            "kube_apiserver_request_timeout": ("request-timeout", go_duration),
            "kube_apiserver_service_account_lookup": ("service-account-lookup", boolean),
            "kube_apiserver_etcd_compaction_interval": ("etcd-compaction-interval", go_duration),
            "kube_apiserver_pod_eviction_not_ready_timeout_seconds": (
                "default-not-ready-toleration-seconds",
                integer(),
            ),
            "kube_apiserver_pod_eviction_unreachable_timeout_seconds": (
                "default-unreachable-toleration-seconds",
                integer(),
            ),
            "kube_api_aggregator_routing": ("enable-aggregator-routing", boolean),
            "kube_api_runtime_config": ("runtime-config", list_of(word)),
        }.items()
    },
    **unless_default("event_ttl_duration", flag("event-ttl", go_duration, APISERVER)),
    "kube_apiserver_tracing": honoured(boolean, "The API server sends traces.", _tracing),
    "kube_apiserver_tracing_endpoint": detail(word, "kube_apiserver_tracing"),
    "kube_apiserver_tracing_sampling_rate_per_million": detail(integer(0, 10**6), "kube_apiserver_tracing"),
    **{
        f"kube_controller_{option.replace('-', '_')}": flag(option, kind, CONTROLLER)
        for option, kind in {
            "node-monitor-grace-period": go_duration,
            "node-monitor-period": go_duration,
            "terminated-pod-gc-threshold": integer(),
        }.items()
    },
    **{
        f"kube_{component}_{option.replace('-', '_')}": flag(option, kind, setting)
        for component, setting in (("controller_manager", CONTROLLER), ("scheduler", SCHEDULER))
        for option, kind in {
            "bind-address": with_loopback,
            "leader-elect-lease-duration": go_duration,
            "leader-elect-renew-deadline": go_duration,
        }.items()
    },
    **{
        name: honoured(kind, "Goes into a KubeSchedulerConfiguration.", _scheduler)
        for name, (_, kind) in SCHEDULER_PARTS.items()
    },
    **refused(
        "The API server is asked on loopback too, so it listens everywhere. Close its port with a firewall.",
        "kube_apiserver_bind_address",
        harmless=("0.0.0.0",),
    ),
    **refused("Every Node gets a range of `kube_pods_subnet`.", "kube_controller_manager_allocate_node_cidrs"),
    "kubelet_preferred_address_types": doubtful(
        word, "Kubelets are asked at their InternalIP.", lambda types, _: not types.startswith("InternalIP")
    ),
    **ignored(
        "The components see the host's files. `kube_control_plane_extra_files` brings them there.", "*_extra_volumes"
    ),
    **refused("There are no static pods to patch. Use the `*_extra_args`.", "kubeadm_patches"),
    **ignored("There is no kubeadm. `kube_proxy_remove` leaves out kube-proxy.", "kubeadm_*"),
    "kube_asymmetric_encryption_algorithm": into("kube_key_type", kind=kinds.choice(*KEY_TYPES)),
    "kube_cert_validity_period": into("kube_certificate_lifetime", kind=pki.lifetime),
    "kube_ca_cert_validity_period": into("kube_ca_lifetime", kind=pki.lifetime),
    **refused("Set `kube_key_type`.", "certificates_key_size"),
    **ignored("Set `kube_certificate_lifetime`.", "certificates_duration auto_renew_certificates_systemd_calendar"),
    **refused(
        "The cluster signs its own certificates. Give it your CA as `kube_ca_certificate` and `kube_ca_key`.",
        "kube_external_ca_mode cert_management",
    ),
    **ignored(
        "Files belong to root, and each key to the one user that reads it.",
        "kube_owner kube_cert_group cni_bin_owner etcd_cert_group",
        harmless=("root",),
    ),
    "loadbalancer_apiserver_localhost": honoured(
        boolean,
        "False makes your balancer the `kubelet_apiserver_endpoint`. Unset, nodes reach the API servers directly.",
        _through_the_balancer,
        per_host=True,
    ),
    **ignored("Each node's balancer is HAProxy.", "loadbalancer_apiserver_type", harmless=("haproxy",)),
    **ignored("Each node's balancer has the port `kube_apiserver_local_port`.", "loadbalancer_apiserver_port"),
    **dict.fromkeys(
        ("kube_vip_enabled", "kube_vip_controlplane_enabled"),
        honoured(
            boolean,
            "False switches `kube_vip_address` off, with a warning. keepalived holds it, not kube-vip.",
            lambda *_: {},
        ),
    ),
    **ignored("`kube_vip_address` is always announced by ARP.", "kube_vip_arp_enabled", harmless=(True,)),
    **refused(
        "`kube_vip_address` is announced by ARP. Across subnets, use `loadbalancer_apiserver`.", "kube_vip_bgp_enabled"
    ),
    **refused("MetalLB gives Services their addresses: set `metallb_addresses`.", "kube_vip_services_enabled"),
    **{
        f"etcd_{name}": flag(option, kind, ETCD)
        for name, (option, kind) in {
            "max_request_bytes": ("max-request-bytes", integer(1)),
            "compaction_retention": ("auto-compaction-retention", word),
            "metrics": ("metrics", word),
            "listen_metrics_urls": ("listen-metrics-urls", word),
            "log_level": ("log-level", kinds.choice("debug", "info", "warn", "error", "panic", "fatal")),
            "tls_cipher_suites": ("cipher-suites", ciphers),
        }.items()
    },
    **ignored("etcd runs as a systemd service.", "etcd_deployment_type etcd_kubeadm_enabled"),
    **ignored("Set `etcd_backup_directory` and `etcd_backup_keep`.", "etcd_backup_prefix etcd_backup_retention_count"),
    **ignored("Events lie in the one etcd.", "etcd_events_cluster_enabled"),
    **ignored("etcd always asks for a client's certificate.", "etcd_secure_client etcd_peer_client_auth"),
    **ignored(
        "Use `etcd_extra_args`, in the spelling of your etcd.", "etcd_experimental_* etcd_max_snapshots etcd_max_wals"
    ),
    **refused(
        "A member's certificates have its name, `etcd_advertise_address` and the `etcd_listen_*_addresses`.",
        "etcd_cert_alt_names etcd_cert_alt_ips",
    ),
    **refused(
        "Set `ip` or `etcd_advertise_address`, or `etcd_external_endpoints` for an etcd of your own.",
        "etcd_address etcd_access_address etcd_access_addresses etcd_peer_url etcd_client_url etcd_peer_addresses",
    ),
    **refused(
        "Set `ip`, `loadbalancer_apiserver` or `kubelet_apiserver_endpoint`.",
        "kube_apiserver_address kube_apiserver_access_address kube_apiserver_endpoint kube_apiserver_global_endpoint",
    ),
}
