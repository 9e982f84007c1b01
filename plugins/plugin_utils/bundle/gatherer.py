"""Fill a bundle. What it holds already and is whole is not fetched again."""

from __future__ import annotations

import os
import platform
import re
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from ...module_utils import download, files, proxy, servers
from ...module_utils.addons import charts, helm, sources
from ...module_utils.addons.order import AddonPlan, Source, Step
from ...module_utils.apply.kubectl import Kubectl
from ...module_utils.errors import Failure
from ...module_utils.host import binaries
from ...module_utils.host.part import Download
from .. import catalogue
from ..addons import registry
from ..cluster.spec import Cluster
from ..problems import Problems, listed
from . import image_archives, image_names, index, inline
from .index import Entry, Index
from .needs import Needs

FOLDERS = FILES, IMAGES = ("files", "images")
SIDE_BY_SIDE = 4
# Puts something into an empty directory, and returns its path.
Fetch = Callable[[Path], Path]


class Gatherer:
    def __init__(self, cluster: Cluster, directory: Path, problems: Problems) -> None:
        self.cluster, self.problems = cluster, problems
        self.settings = replace(cluster.settings, bundle_dir=None)
        self.before = index.load(str(directory)) if (directory / index.NAME).exists() else Index(directory)
        self.bundle = Index(directory)
        self.fetched: list[str] = []

    def gather(self, needs: Needs, template: Callable[[str], str]) -> None:
        if sys.platform != "linux":
            raise Failure("A bundle is made on Linux, where the cluster's kubectl and Helm can read the manifests.")
        image_archives.require_crane()
        # This machine's own environment names its proxy.
        proxy.use({})
        servers.use(catalogue.own_servers(self.settings))
        files.make_secret_directory(self.bundle.directory)
        with ThreadPoolExecutor(SIDE_BY_SIDE) as pool:
            list(pool.map(self._program, needs.downloads.values()))
            names = sorted({*map(image_names.full_name, (*needs.images, *self._manifests(template)))})
            servers.use([*image_archives.registries(self.settings), *catalogue.own_servers(self.settings)])
            for arch in sorted(needs.architectures):
                entries = pool.map(partial(self._image, arch), names)
                self.bundle.images[arch] = dict(zip(names, entries, strict=True))
        self.bundle.packages.extend(sorted(needs.packages))
        self.bundle.save()
        for path in {entry.path for entry in self.before.entries} - {entry.path for entry in self.bundle.entries}:
            (self.bundle.directory / path).unlink(missing_ok=True)

    def _program(self, wanted: Download) -> None:
        def fetch(scratch: Path) -> Path:
            return _saved(wanted.url, binaries.expected_digest(wanted), scratch)

        self._file(wanted.upstream, os.path.basename(wanted.upstream), wanted.sha256, fetch)

    def _manifests(self, template: Callable[[str], str]) -> list[str]:
        """Returns the images that they name."""
        cluster = self.cluster
        containers: list[dict[str, Any]] = []
        # Not /tmp, which may forbid running programs.
        with tempfile.TemporaryDirectory(dir=self.bundle.directory, prefix=".") as scratch:
            kubectl = Kubectl(self._tool("kubectl", scratch), os.devnull)
            program = self._tool("helm", scratch) if registry.needs_helm(cluster) else ""
            version, mirror = cluster.versions["kubernetes"], self.settings.download_mirror or ""
            timeout, own = self.settings.kube_wait_timeout, catalogue.own_servers(self.settings)
            order = AddonPlan(kubectl.program, program, version, timeout, mirror, [], servers=own)
            for step in (step for step in registry.steps(cluster, template) if step.state == "present"):
                try:
                    containers += image_names.containers(self._objects(step, kubectl, order))
                except Failure as error:
                    raise Failure(f"{step.title}: {error}") from None
        if pulled := [each["image"] for each in containers if image_names.is_always_pulled(each)]:
            self.problems.warn(
                f"The kubelet would ask a registry for {listed(pulled)} all the same. "
                "Give a tag other than latest, and no imagePullPolicy of Always."
            )
        return [each["image"] for each in containers]

    def _objects(self, step: Step, kubectl: Kubectl, order: AddonPlan) -> list[Any]:
        for source in (each for each in step.sources if each.url):
            fetch = partial(_saved, self._mirrored(source).url, source.sha256)
            self._file(source.url, os.path.basename(source.name), source.sha256, fetch)
        if (release := step.release) and release.chart.url:
            mirrored = replace(release, chart=self._mirrored(release.chart))
            name = f"{release.name}.tgz"
            self._file(
                inline.chart_key(release),
                name,
                release.chart.sha256,
                lambda scratch: Path(charts.fetch(kubectl, order, mirrored, scratch)),
            )
        own = inline.inlined(step, self.bundle)
        found = helm.objects(kubectl, order, own) if own.release else sources.objects(kubectl, own, Path(), check=True)
        return [item for _, item in found]

    def _mirrored(self, source: Source) -> Source:
        return (
            source
            if source.url.startswith("oci:")
            else replace(source, url=catalogue.mirrored(source.url, self.settings))
        )

    def _tool(self, name: str, scratch: str) -> str:
        """For this machine."""
        version = self.cluster.versions[catalogue.SOURCES[name].component]
        arch = catalogue.ARCHITECTURES.get(platform.machine(), platform.machine())
        wanted = replace(catalogue.download(name, version, arch, self.settings), directory=scratch)
        if entry := self.bundle.file(wanted.upstream):
            wanted = replace(wanted, url=self.bundle.path(entry).as_uri(), sha256=entry.sha256)
        binaries.stage(wanted)
        return wanted.paths[0]

    def _file(self, key: str, name: str, sha256: str, fetch: Fetch) -> None:
        kept = self.before.files.get(key)
        fits = kept and sha256 in ("", kept.sha256)
        self.bundle.files[key] = self._entry(kept if fits else None, FILES, name, fetch)

    def _image(self, arch: str, name: str) -> Entry:
        kept, fetch = (
            self.before.images.get(arch, {}).get(name),
            partial(image_archives.pull, name, arch, self.settings),
        )
        return self._entry(kept, IMAGES, f"{name.partition('@')[0].rpartition('/')[2]}-{arch}.tar", fetch)

    def _entry(self, kept: Entry | None, folder: str, name: str, fetch: Fetch) -> Entry:
        if kept and self.before.is_whole(kept):
            return kept
        with tempfile.TemporaryDirectory(dir=self.bundle.directory, prefix=".") as scratch:
            path = fetch(Path(scratch))
            digest = files.sha256(path)
            entry = Entry(f"{folder}/{digest[:12]}-{re.sub(r'[^A-Za-z0-9._-]', '_', name)[-100:]}", digest)
            files.make_directory(self.bundle.directory / folder)
            path.chmod(0o644)
            path.replace(self.bundle.path(entry))
        self.fetched.append(name)
        return entry


def _saved(url: str, sha256: str, scratch: Path) -> Path:
    with (scratch / "file").open("w+b") as stream:
        download.save(url, stream, sha256)
    return scratch / "file"
