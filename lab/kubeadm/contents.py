"""What the lab serves for kubeadm: its packages, the distribution's containerd, and the control plane as images."""

from pathlib import Path

from lab import cache, conda, debian, disk, images, releases
from lab.layout import ARCHITECTURE
from lab.oci import Image
from lab.shell import remove, run

STYLES = USUAL, BARE, KUBESPRAY = ("usual", "bare", "kubespray")
# The older one, so that there is a minor version to go up to.
VERSION = conda.KUBERNETES_VERSIONS[1]
REPOSITORIES = OWN, OF_DEBIAN = ("kubernetes", "containerd")
# The survey is to find these.
WITHHELD = (
    *("kube_cluster_name", "kube_version", "etcd_version", "kube_network_plugin", "kube_network_policy", "host_swap"),
    *("metrics_server_enabled", "containerd_extra_config", "kubelet_config_extra_args", "kube_proxy_config_extra_args"),
)
UNIT = """\
[Unit]
Description=kubelet
Wants=network-online.target
After=network-online.target
[Service]
ExecStart=/usr/bin/kubelet
Restart=always
StartLimitInterval=0
RestartSec=1
[Install]
WantedBy=multi-user.target
"""
DROP_IN = """\
[Service]
Environment="KUBELET_KUBECONFIG_ARGS=--bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf \
--kubeconfig=/etc/kubernetes/kubelet.conf"
Environment="KUBELET_CONFIG_ARGS=--config=/var/lib/kubelet/config.yaml"
EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env
EnvironmentFile=-/etc/default/kubelet
ExecStart=
ExecStart=/usr/bin/kubelet $KUBELET_KUBECONFIG_ARGS $KUBELET_CONFIG_ARGS $KUBELET_KUBEADM_ARGS $KUBELET_EXTRA_ARGS
"""


def etcd() -> Path:
    return debian.stable() / "usr/bin/etcd"


def haproxy() -> Path:
    """A root directory."""
    return debian.unpacked(debian.STABLE, "haproxy")


def directories(suite: str) -> list[Path]:
    own = cache.entry("apt-kubernetes", (VERSION, UNIT, DROP_IN), _pack)
    return [own, disk.further_repository(OF_DEBIAN, ("containerd",), suite)]


def served_images() -> list[Image]:
    libraries = images.from_debian("usr/sbin/haproxy", "usr/lib*/ld-linux*", "usr/lib/*-gnu/lib*.so.?", tree=haproxy())
    proxy = Image((f"library/haproxy:{haproxy_version()}",), libraries, {}, images.MERGED_USR)
    return [*images.control_plane(VERSION, etcd()), proxy]


def haproxy_version() -> str:
    return releases.packaged_version(haproxy(), "haproxy")


def _pack(target: Path) -> None:
    """With the paths that upstream's packages have."""
    programs, units = conda.kubernetes(VERSION), "usr/lib/systemd/system"
    plugins = sorted((debian.testing() / "usr/lib/cni").iterdir())
    packages: dict[str, dict[str, Path | str]] = {
        "kubelet": {"usr/bin/kubelet": programs / "kubelet", f"{units}/kubelet.service": UNIT},
        "kubeadm": {"usr/bin/kubeadm": programs / "kubeadm", f"{units}/kubelet.service.d/10-kubeadm.conf": DROP_IN},
        "kubectl": {"usr/bin/kubectl": programs / "kubectl"},
        "kubernetes-cni": {f"opt/cni/bin/{path.name}": path for path in plugins},
    }
    (target / OWN).mkdir()
    for name, members in packages.items():
        control = {"Package": name, "Version": f"{VERSION}-1", "Architecture": ARCHITECTURE, "Maintainer": "the lab"}
        fields = "".join(f"{field}: {value}\n" for field, value in {**control, "Description": name}.items())
        for path, content in {**members, "DEBIAN/control": fields}.items():
            file = target / "tree" / path
            file.parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, Path):
                run("install", content, file)
            else:
                file.write_text(content)
        run("dpkg-deb", "--build", "-Znone", target / "tree", target / OWN)
        remove(target / "tree")
    disk.index(target / OWN)
