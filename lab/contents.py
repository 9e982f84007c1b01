"""What a lab serves to its hosts, by where its binaries come from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ansible_collections.keelson.k8s.plugins.plugin_utils import catalogue
from lab import conda, debian, disk, golang, image_files, images, manifests, releases, upstream
from lab.image_files import ImageFile
from lab.kubeadm import contents as of_kubeadm
from lab.layout import ARCHITECTURE
from lab.oci import Image
from lab.releases import Release
from lab.shell import LabError

ORIGINS = PACKAGES, SOURCE, UPSTREAM = ("packages", "source", "upstream")
KUBERNETES_FROM_SOURCE = catalogue.DEFAULT_KUBERNETES
OF_FULL = {
    "metrics_server_version": golang.METRICS_SERVER.version,
    "traefik_version": conda.TRAEFIK_VERSION,
    "crictl_enabled": True,
}


@dataclass(frozen=True)
class Contents:
    # Trees laid out as <upstream host>/<upstream path>.
    directories: list[Path]
    # Where two have one name, the later is served.
    images: list[Image | ImageFile]
    # Those that the inventory needs for the above.
    settings: dict[str, Any]
    kubectl: Path


@dataclass(frozen=True)
class Selection:
    origin: str = PACKAGES
    full: bool = False
    suite: str = debian.STABLE
    images: Path | None = None
    # A file of settings for the playbook `bundle`.
    settings: Path | None = None
    # The style of a cluster that kubeadm is to build.
    kubeadm: str = ""

    def __post_init__(self) -> None:
        if self.full and self.origin == UPSTREAM:
            raise LabError("--full builds add-ons, which --from upstream does not. Switch them on in --settings FILE.")
        if self.kubeadm and (self.origin, self.suite) != (PACKAGES, debian.STABLE):
            raise LabError("--kubeadm takes neither --from nor --debian.")
        if self.settings and self.origin != UPSTREAM:
            raise LabError("--settings says what --from upstream gathers. Otherwise edit the inventory after `up`.")

    def build(self) -> Contents:
        """Fill the caches."""
        given = image_files.find(self.images) if self.images else []
        own = {PACKAGES: self._from_packages, SOURCE: self._from_source, UPSTREAM: self._from_upstream}[self.origin]()
        if self.kubeadm:
            directories = [*own.directories, *of_kubeadm.directories(self.suite)]
            own = replace(own, directories=directories, images=[*own.images, *of_kubeadm.served_images()])
        for image in own.images:
            if isinstance(image, Image):
                image.directory()
        return replace(own, directories=[disk.repository(self.suite), *own.directories], images=[*own.images, *given])

    def _from_packages(self) -> Contents:
        kubernetes = {version: conda.kubernetes(version) for version in conda.KUBERNETES_VERSIONS}
        return self._repacked(kubernetes, releases.packaged(), built_coredns=self.full)

    def _from_source(self) -> Contents:
        version = KUBERNETES_FROM_SOURCE
        contents = self._repacked({version: golang.kubernetes(version).directory()}, releases.built(), True)
        defaults = {"kube": version, **catalogue.COMPANIONS[catalogue.minor(version)]}
        needless = {f"{name}_version": each for name, each in defaults.items()}.items()
        return replace(contents, settings=dict(pair for pair in contents.settings.items() if pair not in needless))

    def _repacked(self, kubernetes: dict[str, Path], companions: list[Release], built_coredns: bool) -> Contents:
        """Where a setting has two releases, the inventory names the first."""
        offered = [
            *(releases.kubernetes(version, binaries) for version, binaries in kubernetes.items()),
            *companions,
            *releases.common(self.full, self.suite),
        ]
        proxies = [images.kube_proxy(version, binaries) for version, binaries in kubernetes.items()]
        settings = {
            # There is no image of flannel or of kube-router.
            "kube_network_plugin": "bridge",
            "kube_network_policy": False,
            **{release.setting: release.version for release in reversed(offered)},
            "coredns_version": images.coredns_version(built_coredns),
            "metrics_server_enabled": self.full,
            **(OF_FULL if self.full else {}),
            "download_checksums": checksums(offered),
        }
        return Contents(
            directories=[
                *(download.directory() for release in offered for download in release.downloads),
                *([manifests.gateway_api()] if self.full else ()),
            ],
            images=[
                *(images.pause(), images.busybox(), images.coredns(built_coredns), *proxies),
                *(images.addons() if self.full else ()),
            ],
            settings=settings,
            kubectl=next(iter(kubernetes.values())) / "kubectl",
        )

    def _from_upstream(self) -> Contents:
        settings = upstream.read_settings(self.settings)
        bundle = upstream.gather(settings)
        # The hosts check all others by the catalogue's own digests.
        pinned = catalogue.pinned().values()
        digests = {url: entry.sha256 for url, entry in bundle.files.items() if entry.sha256 not in pinned}
        gathered = [image_files.read(bundle.path(entry)) for entry in bundle.images[ARCHITECTURE].values()]
        return Contents(
            directories=[upstream.tree(bundle)],
            images=[images.busybox(), *(image for each in gathered for image in each)],
            settings={**upstream.without_servers(settings), "download_checksums": digests},
            kubectl=next(bundle.path(entry) for url, entry in bundle.files.items() if url.endswith("/kubectl")),
        )


def checksums(offered: Sequence[Release]) -> dict[str, str]:
    return {file.url: file.sha256() for release in offered for file in release.downloads}
