"""The binaries, packages and images that the parts of an inventory's hosts call for."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from ...module_utils.host.observation import Observation
from ...module_utils.host.part import Download
from .. import catalogue
from ..addons import registry
from ..cluster.spec import Cluster, Host
from ..components import containerd
from ..components.assembly import parts_of
from ..problems import Problems
from . import image_names


@dataclass
class Needs:
    # By upstream URL, with the URL to fetch from.
    downloads: dict[str, Download] = field(default_factory=dict)
    packages: set[str] = field(default_factory=set)
    # Of the nodes.
    architectures: set[str] = field(default_factory=set)
    # Without those that manifests name.
    images: set[str] = field(default_factory=set)


def of(cluster: Cluster, problems: Problems) -> Needs:
    settings = cluster.settings
    needs = Needs(images={settings.smoke_image, *settings.bundle_images, *registry.more_images(cluster)})
    for host in (variant for each in cluster.hosts for variant in _variants(each, problems)):
        for part in (part for parts in parts_of(cluster, host, {}).values() for part in parts):
            needs.downloads.update({each.upstream: each for each in part.downloads})
            needs.packages.update(part.packages)
        if host.is_node:
            needs.architectures.add(host.arch)
            needs.images.update(image_names.named_in(host.settings.kubelet_static_pods))
            needs.images.update(filter(None, [containerd.sandbox_image(cluster, host)]))
    return needs


def _variants(host: Host, problems: Problems) -> Iterator[Host]:
    """The host as it was read, or as each of the machines that it may be."""
    settings = replace(host.settings, bundle_dir=None)
    if host.observation:
        yield replace(host, settings=settings)
    elif not settings.bundle_architectures:
        problems.refuse(
            "It was not read, so its architecture is unknown. Set bundle_architectures.",
            host.name,
            setting="bundle_architectures",
        )
    for machine in (name for name, arch in catalogue.ARCHITECTURES.items() if arch in settings.bundle_architectures):
        for glibc in ("", "2.34") if settings.bundle_static_containerd else ("",):
            yield replace(host, settings=settings, observation=Observation(machine=machine, glibc=glibc))
