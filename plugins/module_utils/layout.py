"""Where things lie on a host. Changing a path here needs a migration."""

from __future__ import annotations

BINARIES = "/opt/keelson"
COMMANDS = "/usr/local/bin"
COMMAND = f"{COMMANDS}/keelson"
UNITS = "/etc/systemd/system"
CONFIG = "/etc/keelson"
STATE = "/var/lib/keelson"
RUNTIME = "/run/keelson"

CLUSTER_RECORD = f"{STATE}/cluster.json"
PART_RECORDS = f"{STATE}/parts"
ETCD_DATA_RECORD = f"{STATE}/etcd-data.json"
RESTORE_RECORD = f"{STATE}/restore.json"
RESTORE_WORK = f"{STATE}/restore"
ADOPTION = f"{STATE}/adoption"
SYSCTL_RECORD = f"{STATE}/sysctls.json"
MAINTENANCE_RECORD = f"{STATE}/turn.json"
# Beside the cluster's record.
DRILL_RECORD = "drill.json"
BACKUP_RECORD = "backups.json"
LOCK = f"{RUNTIME}/lock"
TRANSPORT_KEY = f"{RUNTIME}/transport.key"
STARTED = f"{RUNTIME}/started"
# There once the enforcer of NetworkPolicy has run since the boot, and so may have left rules.
POLICY_MARK = f"{RUNTIME}/network-policy"
ETCD_FIRST_START = f"{RUNTIME}/etcd-first-start.env"

CONTAINERD_CONFIG = "/etc/containerd/config.toml"
CONTAINERD_REGISTRIES = "/etc/containerd/certs.d"
CONTAINERD_DROP_INS = "/etc/containerd/conf.d/*.toml"

KUBERNETES = "/etc/kubernetes"
EXTRA = f"{KUBERNETES}/extra"
API_LOGS = "/var/log/kubernetes"
PKI = f"{KUBERNETES}/pki"
CA = f"{PKI}/ca.crt"
ETCD_CA = f"{PKI}/etcd/ca.crt"
FRONT_PROXY_CA = f"{PKI}/front-proxy-ca.crt"
ENCRYPTION_CONFIG = f"{KUBERNETES}/encryption.yaml"
ADMIN_KUBECONFIG = f"{KUBERNETES}/admin.conf"
SUPER_ADMIN_KUBECONFIG = f"{KUBERNETES}/super-admin.conf"
KUBELET_KUBECONFIG = f"{KUBERNETES}/kubelet.conf"
BOOTSTRAP_KUBECONFIG = f"{KUBERNETES}/bootstrap-kubelet.conf"
KUBELET_PKI = "/var/lib/kubelet/pki"
KUBELET_CLIENT = f"{KUBELET_PKI}/kubelet-client-current.pem"
KUBELET_SERVING = f"{KUBELET_PKI}/kubelet-server-current.pem"

# The parts that a server runs. Each needs those before it.
SERVERS = ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler")

# Each names a pair, .crt and .key, that root uses.
ETCD_CLIENT = f"{PKI}/etcd/healthcheck-client"
ETCD_PEER = f"{PKI}/etcd/peer"
SUPER_ADMIN = f"{PKI}/super-admin"

# The CA, and root's certificate and key.
ETCD_CREDENTIALS = (ETCD_CA, f"{ETCD_CLIENT}.crt", f"{ETCD_CLIENT}.key")

# What no host can make again, relative to KUBERNETES. Every control-plane host holds the same copy.
ETCD_KEYS = ("pki/etcd/ca.crt", "pki/etcd/ca.key")
CLUSTER_KEYS = (
    "pki/ca.crt",
    "pki/ca.key",
    "pki/front-proxy-ca.crt",
    "pki/front-proxy-ca.key",
    *ETCD_KEYS,
    "pki/sa.key",
    "pki/sa.pub",
    "encryption.yaml",
)


def binary(component: str, version: str, name: str) -> str:
    """For example ("etcd", "3.6.14", "etcdctl") or ("kubernetes", "1.36.3", "kubectl")."""
    return f"{BINARIES}/{component}/{version}/{name}"
