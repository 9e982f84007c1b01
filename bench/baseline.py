"""What kubeadm.sh needs of the lab: kubeadm itself, and the control plane's programs as images."""

from pathlib import Path

from lab import conda, debian, images, mirror, releases, ssh
from lab.layout import ARCHITECTURE, MIRROR_URL, REGISTRY_URL, Topology, address

SCRIPT = Path(__file__).with_name("kubeadm.sh")


def offer(topology: Topology) -> list[str | Path]:
    """Add them to the running lab, and return the command that runs the script."""
    offered = {release.setting: release for release in reversed([*releases.packaged(), *releases.common()])}
    version, etcd = conda.KUBERNETES_VERSIONS[0], offered["etcd_version"].version
    base = f"https://dl.k8s.io/release/v{version}/bin/linux/{ARCHITECTURE}"
    mirror.add(releases.Download(f"{base}/kubeadm", conda.kubernetes(version) / "kubeadm", {}).directory())
    mirror.push(*images.control_plane(version, debian.testing() / "usr/bin/etcd"))
    urls = {name.upper(): offered[f"{name}_version"].downloads[0].url for name in ("containerd", "runc", "cni")}
    variables = {
        **{name: url.replace("https:/", MIRROR_URL) for name, url in {**urls, "KUBERNETES": base}.items()},
        "SERVERS": " ".join(map(address, topology.groups()["kube_control_plane"])),
        "WORKERS": " ".join(map(address, topology.groups()["kube_node"])),
        "SSH_OPTIONS": " ".join(ssh.OPTIONS),
        "REGISTRY": REGISTRY_URL,
        "VERSION": f"v{version}",
        "ETCD_TAG": f"{etcd}-0",
        "COREDNS_TAG": f"v{images.coredns_version(built=False)}",
    }
    return ["env", *(f"{name}={value}" for name, value in variables.items()), SCRIPT]
