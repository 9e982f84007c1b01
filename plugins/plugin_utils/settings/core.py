"""Every setting but those of the add-ons, by the role that reads it. Some topics have their own file beside this."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from . import kinds
from .access import AccessSettings
from .backup import BackupSettings
from .declaration import setting
from .downloads import DownloadSettings, ProxySettings, RegistrySettings, image
from .endpoints import ExternalEtcdSettings, FrontSettings, endpoint
from .kinds import boolean, choice, integer, list_of, mapping_of, matching, text
from .operations import LockSettings, MaintenanceSettings, UpgradeSettings
from .pki import PkiSettings

Flags = dict[str, list[str]]
Gates = dict[str, bool]
KEPT = "Unset, it keeps what the cluster runs; a new cluster gets the catalogue's."
IN_PODS = "running pods and their tokens hold the name"
IN_SERVICES = "every Service keeps its address from it"
IN_NODES = "every Node keeps its pod range"
IN_KUBECONFIGS = "kubeconfigs and running clients hold the port"
CUTS_OFF_PODS = "pods on the old network would not reach those on the new"
NETWORKS = ("flannel", "bridge", "calico", "calico-tigera", "cilium", "custom", "foreign", "none")
sysctl_key = matching("key", r"\w[\w-]*(\.[\w-]+(/[\w-]+)*)+", "Give a key such as net.core.somaxconn.")
sysctl_value = matching("value", r"[^\n\r\\]+", "Give a value on one line.")


@kinds.kind("mapping")
def containerd_config(value: Any) -> dict[str, Any]:
    config = kinds.mapping.parse(value)
    if not isinstance(config.get("plugins", {}), dict):
        raise ValueError("At 'plugins': Give a mapping from each plugin's name to its settings, or leave it out.")
    return config


@dataclass(frozen=True)
class ClusterSettings(DownloadSettings, LockSettings, UpgradeSettings):
    kube_cluster_name: str | None = setting(
        matching("name", r"[a-z0-9]([a-z0-9.-]{0,61}[a-z0-9])?", "Give letters, digits, dots and hyphens.", True),
        None,
        "Marks backups, kubeconfig contexts and confirmations. Unset, it is made from the cluster's random ID.",
    )
    kube_version: str | None = setting(kinds.version, None, f"Version of Kubernetes. {KEPT}")
    dns_domain: str = setting(
        kinds.dns_name, "cluster.local", "DNS suffix of Services.", fixed=IN_PODS, aliases=("cluster_name",)
    )
    kube_service_addresses: str = setting(
        kinds.cidr,
        "10.233.0.0/18",
        "Range of Services.",
        fixed=IN_SERVICES,
    )
    kube_dns_address: str | None = setting(
        kinds.address, None, "Address of the DNS Service. Unset: the third of that range.", fixed="pods hold it"
    )
    kube_pods_subnet: str = setting(kinds.cidr, "10.233.64.0/18", "Range of pods.", fixed=IN_NODES)
    kube_network_node_prefix: int = setting(
        integer(8, 30), 24, "Prefix length of each node's pod range.", fixed=IN_NODES
    )
    ipv6_stack: bool = setting(
        boolean,
        False,
        "Dual stack: pods get an IPv6 address too, and Services may ask for one.",
        fixed=IN_NODES,
        aliases=("enable_dual_stack_networks",),
    )
    kube_service_addresses_ipv6: str = setting(
        kinds.cidr6, "fd85:ee78:d8a6:8607::1000/116", "IPv6 range of Services.", fixed=IN_SERVICES
    )
    kube_pods_subnet_ipv6: str = setting(
        kinds.cidr6, "fd85:ee78:d8a6:8607::1:0/112", "IPv6 range of pods.", fixed=IN_NODES
    )
    kube_network_node_prefix_ipv6: int = setting(
        integer(48, 126), 120, "Prefix length of each node's IPv6 pod range.", fixed=IN_NODES
    )
    kube_network_plugin: str = setting(choice(*NETWORKS), "flannel", "The pod network.", fixed=CUTS_OFF_PODS)
    ip: str | None = setting(
        kinds.address,
        None,
        "The host's address in the cluster. Unset: that of its default route, else `ansible_host`, else its only one.",
        per_host=True,
    )
    ip6: str | None = setting(
        kinds.address6,
        None,
        "With `ipv6_stack`, a node's IPv6 address. Unset: the first on the interface of `ip`.",
        per_host=True,
    )
    kubeconfig_localhost: bool = setting(
        boolean, True, "Write the admin kubeconfig to `.artifacts/admin.conf` beside the inventory."
    )
    artifacts_dir: str | None = setting(kinds.local_path, None, "Another directory for the admin kubeconfig.")
    kubespray_ignore: list[str] = setting(
        list_of(matching("name", r"[\w*]+", "Give names of variables, in which * stands for any characters.")),
        [],
        "Names of Kubespray to pass over in silence. A pattern with `*` leaves out those that are honoured.",
    )
    kube_fail_on_drift: bool = setting(boolean, False, "Make `cluster.yml --check` fail if anything would change.")
    render_dir: str = setting(kinds.local_path, "./rendered", "Where `render` writes.")
    smoke_image: str = setting(
        image, "docker.io/library/busybox:1.37", "The BusyBox image that the pods of `smoke` run."
    )
    kube_wait_timeout: int = setting(
        kinds.duration,
        "5m",
        "The longest wait for a service, a node or a rollout. Image pulls do not count.",
        per_host=True,
    )
    minimal_master_memory_mb: int = setting(integer(), 1500, "Least memory of a control-plane host.", per_host=True)
    minimal_node_memory_mb: int = setting(integer(), 900, "Least memory of any other host.", per_host=True)

    @property
    def pod_ranges(self) -> list[str]:
        return [self.kube_pods_subnet, *([self.kube_pods_subnet_ipv6] if self.ipv6_stack else [])]

    @property
    def service_ranges(self) -> list[str]:
        return [self.kube_service_addresses, *([self.kube_service_addresses_ipv6] if self.ipv6_stack else [])]


@dataclass(frozen=True)
class HostSettings(ProxySettings):
    host_packages: list[str] = setting(
        list_of(matching("package", r"[A-Za-z0-9][\w.+-]*[\w+]", "Give package names, without versions.")),
        [],
        "More packages of the distribution.",
        per_host=True,
    )
    host_kernel_modules: list[str] = setting(
        list_of(matching("module", r"\w[\w-]*", "Give names of kernel modules.")),
        [],
        "More kernel modules, loaded now and at boot.",
        per_host=True,
    )
    host_sysctls: dict[str, str] = setting(
        mapping_of(sysctl_key, sysctl_value),
        {},
        "More kernel parameters, set now and at boot.",
        per_host=True,
    )
    host_swap: str = setting(
        choice("refuse", "disable", "keep"),
        "refuse",
        "What to do about swap on a node: stop the run, turn it off now and at boot, or let the kubelet live with it.",
        per_host=True,
    )
    host_firewall: str = setting(
        choice("open", "leave"), "open", "Whether to open the cluster's ports in firewalld or ufw.", per_host=True
    )
    host_firewall_sources: list[str] = setting(
        list_of(kinds.any_cidr),
        [],
        "Who may reach the inner ports, besides pods. Unset: the networks of the cluster's hosts.",
        per_host=True,
    )


@dataclass(frozen=True)
class ContainerdSettings(RegistrySettings):
    containerd_version: str | None = setting(kinds.version, None, f"Version of containerd, 2.1 or later. {KEPT}")
    runc_version: str | None = setting(kinds.version, None, f"Version of runc. {KEPT}")
    cni_version: str | None = setting(kinds.version, None, f"Version of the standard CNI plugins. {KEPT}")
    containerd_storage_dir: str = setting(
        kinds.host_path, "/var/lib/containerd", "containerd's data root.", per_host=True
    )
    containerd_extra_config: dict[str, Any] = setting(
        containerd_config,
        {},
        "Merged into containerd's configuration (version 3): another runtime, say.",
        per_host=True,
        secret=True,
    )
    containerd_foreign: bool = setting(
        boolean, False, "In an adopted cluster, leave a host's containerd as it was found.", per_host=True
    )
    crictl_enabled: bool = setting(boolean, False, "Install crictl, configured for containerd.", per_host=True)
    crictl_version: str | None = setting(kinds.version, None, f"Version of crictl. {KEPT}")


@dataclass(frozen=True)
class EtcdSettings(ExternalEtcdSettings):
    etcd_version: str | None = setting(kinds.version, None, f"Version of etcd. {KEPT}")
    etcd_skip_version_check: bool = setting(boolean, False, "Only warn of an etcd version that is not supported.")
    etcd_member_name: str | None = setting(
        matching("name", r"\w[\w.-]*", "Give letters, digits, dots, - and _."),
        None,
        "Name of the member. Unset, it is the node name.",
        per_host=True,
    )
    etcd_data_dir: str = setting(kinds.host_path, "/var/lib/etcd", "Data directory; may be a mount.", per_host=True)
    etcd_advertise_address: str | None = setting(
        kinds.address, None, "Address at which peers and clients reach the member. Unset, it is `ip`.", per_host=True
    )
    etcd_listen_client_addresses: list[str] = setting(
        list_of(kinds.address), [], "Where it listens on 2379. Unset: the advertised one and loopback.", per_host=True
    )
    etcd_listen_peer_addresses: list[str] = setting(
        list_of(kinds.address), [], "Where it listens on 2380. Unset: the advertised one and loopback.", per_host=True
    )
    etcd_metrics_addresses: list[str] = setting(
        list_of(kinds.address), ["127.0.0.1"], "Where it serves metrics, in plain HTTP.", per_host=True
    )
    etcd_metrics_port: int = setting(kinds.port, 2381, "Port of the metrics.", per_host=True)
    etcd_heartbeat_interval: int = setting(integer(1, 10000), 250, "Milliseconds between heartbeats.")
    etcd_election_timeout: int = setting(integer(5, 50000), 2500, "Milliseconds; at least five heartbeats.")
    etcd_snapshot_count: int = setting(integer(1), 10000, "Commits between Raft snapshots.")
    etcd_quota_backend_bytes: int = setting(integer(1), 2 << 30, "Limit of the database's size.")
    etcd_extra_args: Flags = setting(kinds.flags, {}, "More flags of etcd.", per_host=True)
    etcd_extra_vars: dict[str, str] = setting(
        mapping_of(matching("name", r"[A-Za-z_]\w*", "Give the name of an environment variable."), text),
        {},
        "More environment variables of etcd.",
        per_host=True,
    )


@dataclass(frozen=True)
class ControlPlaneSettings(FrontSettings, BackupSettings, AccessSettings):
    kube_apiserver_port: int = setting(kinds.port, 6443, "Port of the API servers.", fixed=IN_KUBECONFIGS)
    supplementary_addresses_in_ssl_keys: list[str] = setting(
        list_of(kinds.name_or_address), [], "More names and addresses in the API's certificate."
    )
    kube_feature_gates: Gates = setting(kinds.feature_gates, [], "Feature gates of every component.")
    kube_apiserver_feature_gates: Gates = setting(kinds.feature_gates, [], "Those of the API server alone.")
    kube_controller_feature_gates: Gates = setting(kinds.feature_gates, [], "Those of the controller manager alone.")
    kube_scheduler_feature_gates: Gates = setting(kinds.feature_gates, [], "Those of the scheduler alone.")
    kube_apiserver_extra_args: Flags = setting(
        kinds.flags, {}, "More flags of the API server.", per_host=True, aliases=("kube_kubeadm_apiserver_extra_args",)
    )
    kube_controller_extra_args: Flags = setting(
        kinds.flags,
        {},
        "More flags of the controller manager.",
        per_host=True,
        aliases=("kube_kubeadm_controller_extra_args", "kube_controller_manager_extra_args"),
    )
    kube_scheduler_extra_args: Flags = setting(
        kinds.flags, {}, "More flags of the scheduler.", per_host=True, aliases=("kube_kubeadm_scheduler_extra_args",)
    )
    kube_apiserver_enable_admission_plugins: list[str] = setting(
        list_of(matching("name", r"\w+", "Give names of admission plugins.")), [], "Plugins besides NodeRestriction."
    )
    kube_encrypt_secret_data: bool = setting(boolean, True, "Encrypt the Secrets that are written to etcd.")
    kube_apiserver_node_port_range: str = setting(
        matching("range", r"[0-9]{1,5}-[0-9]{1,5}", "Write it as 30000-32767."), "30000-32767", "Range of NodePorts."
    )
    kube_control_plane_metrics: bool = setting(
        boolean, False, "Offer the metrics of etcd, the controller manager and the scheduler through Services."
    )
    kube_metrics_textfile_directory: str | None = setting(
        kinds.host_path,
        None,
        "node-exporter's textfile directory. Set, a timer writes metrics of certificates, backups and timers there.",
        per_host=True,
    )
    kube_control_plane_extra_files: dict[str, bytes] = setting(
        mapping_of(kinds.file_name, kinds.content),
        {},
        "Files in `/etc/kubernetes/extra/` that the three components can read. A change restarts them.",
        per_host=True,
        secret=True,
    )


@dataclass(frozen=True)
class NodeSettings(MaintenanceSettings):
    kube_override_hostname: str | None = setting(
        kinds.dns_name, None, "Name of the Node. Unset, it is the inventory's name in lower case.", per_host=True
    )
    kube_schedule_on_control_plane: bool = setting(
        boolean, False, "Lift the taint of a control-plane host that is not in `kube_node`.", per_host=True
    )
    node_labels: dict[str, str] = setting(kinds.labels, {}, "Labels of the Node.", per_host=True)
    node_annotations: dict[str, str] = setting(
        mapping_of(kinds.label_key, text), {}, "Annotations of the Node.", per_host=True
    )
    node_taints: list[dict[str, str]] = setting(list_of(kinds.taint), [], "Taints of the Node.", per_host=True)
    kubelet_max_pods: int = setting(integer(1), 110, "Pods on the node.", per_host=True)
    kubelet_config_extra_args: dict[str, Any] = setting(
        kinds.mapping, {}, "Merged into the KubeletConfiguration.", per_host=True
    )
    kubelet_extra_args: Flags = setting(kinds.flags, {}, "More flags of the kubelet.", per_host=True)
    kubelet_feature_gates: Gates = setting(kinds.feature_gates, [], "Those of the kubelet alone.", per_host=True)
    kubelet_static_pods: dict[str, dict[str, Any]] = setting(
        mapping_of(kinds.file_name, kinds.mapping), {}, "Pod definitions by name.", per_host=True, secret=True
    )
    kubelet_systemd_hardening: bool = setting(
        boolean, False, "Let the kubelet talk only with its host, pods and the cluster's nodes.", per_host=True
    )
    kubelet_secure_addresses: list[str] = setting(
        kinds.systemd_addresses, [], "With that, these in place of the other workers.", per_host=True
    )
    kubelet_apiserver_endpoint: str | None = setting(
        endpoint(6443), None, "Where the node's balancer sends API calls, while that answers.", per_host=True
    )
    kube_proxy_mode: str = setting(choice("iptables", "nftables", "ipvs"), "iptables", "How kube-proxy works.")
    kube_apiserver_local_port: int = setting(
        kinds.port,
        6444,
        "Port of each node's balancer, on loopback, in front of the API servers.",
        fixed=IN_KUBECONFIGS,
    )
    kube_apiserver_worker_port: int | None = setting(
        kinds.port, None, "A second port of the balancer on hosts without an API server, as Kubespray's proxy had."
    )


BY_ROLE = {
    "preflight": ClusterSettings,
    "host": HostSettings,
    "containerd": ContainerdSettings,
    "pki": PkiSettings,
    "etcd": EtcdSettings,
    "control_plane": ControlPlaneSettings,
    "node": NodeSettings,
}


@dataclass(frozen=True)
class Settings(
    NodeSettings, ControlPlaneSettings, EtcdSettings, PkiSettings, ContainerdSettings, HostSettings, ClusterSettings
):
    pass
