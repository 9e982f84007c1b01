"""Versions, URLs and digests of all that is downloaded."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from ..module_utils import layout, servers
from ..module_utils.host.part import Download
from .bundle import index
from .settings.core import Settings

# `make catalogue` adds to it.
CHECKSUMS = Path(__file__).with_name("checksums.tsv")
DEFAULT_KUBERNETES = "1.36.3"
ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}
OLDEST_CONTAINERD = (2, 1)
# On an older one, only containerd's static build runs.
GLIBC_OF_CONTAINERD = (2, 35)
# The first patch of each minor that is supported: older ones lack /readyz or fixes to membership.
OLDEST_ETCD = {"3.5": "3.5.16", "3.6": "3.6.5", "3.7": "3.7.0"}
# The first patch from which etcd goes to a minor. Upstream's later one for 3.6 is for clusters that served the v2 API.
ETCD_UPGRADES_FROM = {"3.6": "3.5.26", "3.7": "3.6.11"}

_SHARED = {"runc": "1.4.3", "cni": "1.9.1"}
COMPANIONS = {
    "1.33": {**_SHARED, "etcd": "3.5.33", "containerd": "2.1.9", "coredns": "1.12.0", "crictl": "1.33.0"},
    "1.34": {**_SHARED, "etcd": "3.6.14", "containerd": "2.1.9", "coredns": "1.12.1", "crictl": "1.34.0"},
    "1.35": {**_SHARED, "etcd": "3.6.14", "containerd": "2.2.7", "coredns": "1.13.1", "crictl": "1.35.0"},
    "1.36": {**_SHARED, "etcd": "3.6.14", "containerd": "2.3.4", "coredns": "1.14.2", "crictl": "1.36.0"},
    "1.37": {**_SHARED, "etcd": "3.6.14", "containerd": "2.3.4", "coredns": "1.14.6", "crictl": "1.36.0"},
}
TOOLS = {"helm": "4.2.4", "rclone": "1.75.0"}
PAUSE = {"1.33": "3.10", "1.34": "3.10.1", "1.35": "3.10.1", "1.36": "3.10.2", "1.37": "3.10.2"}


@dataclass(frozen=True)
class Source:
    component: str
    url: str
    # `{url}` stands for the file's URL and `{folder}` for that without the file's name.
    checksum_url: str
    # What to take from an archive, by base name. A bare program has none.
    members: tuple[str, ...] = ()


def _github(repository: str, file: str) -> str:
    return f"https://github.com/{repository}/releases/download/v{{version}}/{file}"


SOURCES = {
    **{
        name: Source("kubernetes", f"https://dl.k8s.io/release/v{{version}}/bin/linux/{{arch}}/{name}", "{url}.sha256")
        for name in ("kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubelet", "kubectl")
    },
    "etcd": Source(
        "etcd",
        _github("etcd-io/etcd", "etcd-v{version}-linux-{arch}.tar.gz"),
        "{folder}/SHA256SUMS",
        ("etcd", "etcdctl", "etcdutl"),
    ),
    "containerd": Source(
        "containerd",
        _github("containerd/containerd", "containerd-{version}-linux-{arch}.tar.gz"),
        "{url}.sha256sum",
        ("containerd", "containerd-shim-runc-v2", "ctr"),
    ),
    "containerd-static": Source(
        "containerd",
        _github("containerd/containerd", "containerd-static-{version}-linux-{arch}.tar.gz"),
        "{url}.sha256sum",
        ("containerd", "containerd-shim-runc-v2", "ctr"),
    ),
    "runc": Source("runc", _github("opencontainers/runc", "runc.{arch}"), "{folder}/runc.sha256sum"),
    "cni-plugins": Source(
        "cni",
        _github("containernetworking/plugins", "cni-plugins-linux-{arch}-v{version}.tgz"),
        "{url}.sha256",
        ("bridge", "host-local", "loopback", "portmap", "*"),
    ),
    "crictl": Source(
        "crictl",
        _github("kubernetes-sigs/cri-tools", "crictl-v{version}-linux-{arch}.tar.gz"),
        "{url}.sha256",
        ("crictl",),
    ),
    "helm": Source("helm", "https://get.helm.sh/helm-v{version}-linux-{arch}.tar.gz", "{url}.sha256sum", ("helm",)),
    "rclone": Source(
        "rclone",
        "https://downloads.rclone.org/v{version}/rclone-v{version}-linux-{arch}.zip",
        "{folder}/SHA256SUMS",
        ("rclone",),
    ),
}


def numbers(version: str) -> tuple[int, ...]:
    return tuple(int(number) for number in version.partition("-")[0].split("."))


def minor(version: str) -> str:
    return ".".join(version.split(".")[:2])


def minors_between(old: str, new: str) -> int:
    """Negative if `new` is lower. A new major version counts as far away."""
    (major, number), (new_major, new_number) = numbers(old)[:2], numbers(new)[:2]
    return 100 * (new_major - major) + new_number - number


def newer_than(versions: Mapping[str, str]) -> list[str]:
    """What this release has digests for: the newest patch of each version's minor, and the newest of all."""
    found = []
    for name in ("kube-apiserver", "etcd", "containerd", "runc"):
        component = SOURCES[name].component
        running = versions.get(component)
        later = [row[1] for row in pinned() if running and row[0] == name and numbers(row[1]) > numbers(running)]
        patches = [version for version in later if minor(version) == minor(running or "")]
        if best := [max(each, key=numbers) for each in (patches, later) if each]:
            found.append(f"{component} {' and '.join(dict.fromkeys(best))}")
    return found


def mirrored(url: str, settings: Settings) -> str:
    """A bundle knows its files by their upstream URLs."""
    if settings.bundle_dir:
        return url
    for server, stand_in in (
        ("https://dl.k8s.io", settings.dl_k8s_io_url),
        ("https://github.com", settings.github_url),
    ):
        if stand_in != server and url.startswith(f"{server}/"):
            return stand_in + url.removeprefix(server)
    return servers.through(settings.download_mirror or "", url, own_servers(settings))


def own_servers(settings: Settings) -> list[servers.Server]:
    return [servers.Server(**each) for each in settings.download_servers]


def download(name: str, version: str, arch: str, settings: Settings) -> Download:
    source = SOURCES[name]
    url = source.url.format(version=version, arch=arch)
    given = settings.download_checksums.get(url, "").removeprefix("sha256:")
    source_url, bundled = (
        index.locate(settings.bundle_dir, url) if settings.bundle_dir else (mirrored(url, settings), "")
    )
    return Download(
        url=source_url,
        upstream=url,
        sha256=given or pinned().get((name, version, arch), bundled),
        checksum_url=mirrored(source.checksum_url.format(url=url, folder=url.rpartition("/")[0]), settings),
        directory=f"{layout.BINARIES}/{source.component}/{version}",
        programs=list(source.members or [name]),
        archive=bool(source.members),
    )


@functools.cache
def pinned(table: Path = CHECKSUMS) -> dict[tuple[str, ...], str]:
    """By a file's name in SOURCES, its version and its architecture."""
    rows = [line.split("\t") for line in table.read_text().splitlines()[1:]]
    return {tuple(row[:3]): row[3] for row in rows}
