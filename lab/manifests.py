"""Upstream's manifests of the add-ons, which are test input and not in the repository."""

import os
import shutil
from pathlib import Path

from ansible_collections.keelson.k8s.plugins.module_utils import download
from ansible_collections.keelson.k8s.plugins.module_utils.errors import Failure
from ansible_collections.keelson.k8s.plugins.plugin_utils.addons import registry
from ansible_collections.keelson.k8s.plugins.plugin_utils.addons.gateway_api.addon import STANDARD, GatewayApi
from lab import cache, golang
from lab.shell import LabError

# No run applies this one. A test compares our own template with it.
FLANNEL = {
    "https://raw.githubusercontent.com/flannel-io/flannel/v0.28.9/Documentation/kube-flannel.yml": (
        "e875824be2f552b45711dbda91af81b17eb961d00025d914d9fef18fad8f09c0"
    )
}


class Unavailable(LabError):
    pass


def pinned() -> dict[str, str]:
    """Those that `directory` holds."""
    own = {url: digest for url, digest in registry.pinned_manifests().items() if "/gateway-api/" not in url}
    return {**own, **FLANNEL}


def gateway_api() -> Path:
    """A tree with its CRDs. Its Go module holds the same files as its repository."""

    def copy(tree: Path) -> None:
        source = golang.module_directory("sigs.k8s.io/gateway-api", GatewayApi.newest) / "config/crd/standard"
        shutil.copytree(source, tree / STANDARD.format(GatewayApi.newest).removeprefix("https://"))

    return cache.entry("gateway-api", GatewayApi.newest, copy)


def directory() -> Path:
    """A tree laid out as <upstream host>/<upstream path>."""
    if not (given := os.environ.get("LAB_UPSTREAM_FILES")):
        return downloaded(pinned())
    if not Path(given).is_dir():
        raise LabError(f"LAB_UPSTREAM_FILES is {given!r}, which is not a directory.")
    return Path(given).resolve()


def downloaded(digests: dict[str, str]) -> Path:
    def fetch(tree: Path) -> None:
        for url, digest in digests.items():
            try:
                content = download.read(url, digest)
            except Failure as error:
                raise Unavailable(f"{error} Set LAB_UPSTREAM_FILES to a directory of upstream's manifests.") from None
            file = tree / url.partition("://")[2]
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content)

    return cache.entry("manifests", digests, fetch)
