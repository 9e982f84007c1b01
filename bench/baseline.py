"""What the kubeadm scripts need of the lab: kubeadm itself, and the control plane's programs as images."""

from pathlib import Path

from lab import conda, debian, images, mirror, releases, ssh
from lab.layout import ARCHITECTURE, MIRROR_URL, REGISTRY_URL, Topology, address

INSTALL, UPGRADE = (Path(__file__).with_name(name) for name in ("kubeadm.sh", "kubeadm-upgrade.sh"))
NEWER, OLDER = conda.KUBERNETES_VERSIONS


def offer(
    script: Path, topology: Topology, version: str = NEWER, files: str = MIRROR_URL, registry: str = REGISTRY_URL
) -> list[str | Path]:
    """Add them to the running lab, and return the command that runs the script."""
    offered = {release.setting: release for release in reversed([*releases.packaged(), *releases.common()])}
    base = f"https://dl.k8s.io/release/v{version}/bin/linux/{ARCHITECTURE}"
    mirror.add(releases.Download(f"{base}/kubeadm", conda.kubernetes(version) / "kubeadm", {}).directory())
    mirror.push(*images.control_plane(version, debian.testing() / "usr/bin/etcd"))
    urls = {name.upper(): offered[f"{name}_version"].downloads[0].url for name in ("containerd", "runc", "cni")}
    groups = topology.groups()
    variables = {
        **{name: url.replace("https:/", files) for name, url in {**urls, "KUBERNETES": base}.items()},
        "SERVERS": " ".join(map(address, groups["kube_control_plane"])),
        "WORKERS": " ".join(map(address, groups["kube_node"])),
        "SSH_OPTIONS": " ".join(ssh.OPTIONS),
        "REGISTRY": registry,
        "VERSION": f"v{version}",
        "ETCD_TAG": f"{offered['etcd_version'].version}-0",
        "COREDNS_TAG": f"v{images.coredns_version(built=False)}",
    }
    return ["env", *(f"{name}={value}" for name, value in variables.items()), script]
