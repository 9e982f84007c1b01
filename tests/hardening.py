"""The names that Kubespray's hardening guide sets, with values of the same effect."""

GUIDE = {
    "authorization_modes": ["Node", "RBAC"],
    "kube_apiserver_request_timeout": "120s",
    "kube_apiserver_service_account_lookup": True,
    "kubernetes_audit": True,
    "audit_log_path": "/var/log/api.json",
    "audit_log_maxage": 20,
    "audit_log_maxbackups": 5,
    "audit_log_maxsize": 50,
    "tls_min_version": "VersionTLS12",
    "tls_cipher_suites": ["TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256", "TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256"],
    "kube_encrypt_secret_data": True,
    "kube_encryption_resources": ["secrets"],
    "kube_encryption_algorithm": "secretbox",
    "kube_apiserver_enable_admission_plugins": [
        *("EventRateLimit", "AlwaysPullImages", "NodeRestriction", "ResourceQuota", "PodNodeSelector", "PodSecurity")
    ],
    "kube_apiserver_admission_control_config_file": True,
    "kube_apiserver_admission_event_rate_limits": {
        "namespaces": {"type": "Namespace", "qps": 1, "burst": 5, "cache_size": 500},
        "users": {"type": "User", "qps": 40, "burst": 80},
    },
    "kube_profiling": False,
    "remove_anonymous_access": True,
    **dict.fromkeys(("kube_controller_manager_bind_address", "kube_scheduler_bind_address"), "127.0.0.1"),
    "kube_controller_terminated_pod_gc_threshold": 50,
    **dict.fromkeys(("kube_controller_feature_gates", "kubelet_feature_gates"), "RotateKubeletServerCertificate=true"),
    "etcd_deployment_type": "host",
    "kube_read_only_port": 0,
    "kubelet_event_record_qps": 1,
    "kubelet_streaming_connection_idle_timeout": "5m",
    **{
        f"kubelet_{switch}": True
        for switch in (
            *("authorization_mode_webhook", "authentication_token_webhook", "rotate_server_certificates"),
            *("rotate_certificates", "protect_kernel_defaults", "make_iptables_util_chains", "seccomp_default"),
            "systemd_hardening",
        )
    },
    "kubelet_secure_addresses": "localhost link-local {{ kube_pods_subnet }} 192.0.2.8/30",
    **dict.fromkeys(("kube_owner", "kube_cert_group"), "root"),
    "kube_pod_security_use_default": True,
    "kube_pod_security_default_enforce": "restricted",
}
