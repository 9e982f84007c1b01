"""An image from its registry, as an archive that containerd imports. crane does the talking, and checks digests."""

from __future__ import annotations

import json
import os
import tarfile
from pathlib import Path
from typing import Any

from ...module_utils import commands, download, servers
from ...module_utils.errors import Failure
from ..settings.downloads import IMAGE_REPOSITORIES, RegistrySettings

SILENCE_SECONDS = 600


def require_crane() -> None:
    if not commands.exists("crane"):
        raise Failure(
            "Nothing was gathered, because this machine lacks crane, which pulls the images. "
            "Install it from github.com/google/go-containerregistry, or with your package manager."
        )


def source(name: str, settings: RegistrySettings) -> list[str]:
    """crane's words for where the image is."""
    registry, _, rest = name.partition("/")
    stand_in = getattr(settings, IMAGE_REPOSITORIES[registry]) if registry in IMAGE_REPOSITORIES else registry
    if stand_in == registry and settings.registry_mirror:
        scheme, _, mirror = settings.registry_mirror.partition("://")
        return [*(["--insecure"] if scheme == "http" else []), f"{mirror}/{rest}"]
    return [f"{stand_in}/{rest}"]


def registries(settings: RegistrySettings) -> list[servers.Server]:
    """The logins and CAs with which the nodes would pull. A CA's path on the hosts counts if it is here too."""
    mirrors = [mirror for each in settings.containerd_registries_mirrors for mirror in each.get("mirrors", ())]
    found = [
        servers.Server(mirror["host"], ca=(ca if isinstance(ca, bytes) else Path(ca).read_bytes()).decode() + "\n")
        for mirror in mirrors
        for ca in mirror.get("ca", ())
        if isinstance(ca, bytes) or os.access(ca, os.R_OK)
    ]
    logins = settings.containerd_registry_auth
    return found + [
        servers.Server(f"https://{each['registry']}", each["username"], each["password"]) for each in logins
    ]


def pull(name: str, arch: str, settings: RegistrySettings, scratch: Path) -> Path:
    """The same image gives the same bytes."""
    layout, archive = scratch / "layout", scratch / "image.tar"
    try:
        where = source(name, settings)
        words = ["crane", "pull", "--format=oci", f"--platform=linux/{arch}", *where, str(layout)]
        with servers.registry_environment(servers.registry_url(where[-1]), {}) as env:
            idle = commands.writing_to(layout)
            download.by_program(name, lambda: commands.run(words, env=env, timeout=SILENCE_SECONDS, idle=idle))
    except Failure as error:
        raise Failure(f"Cannot pull {name} for {arch}. {error}") from None
    listing = json.loads((layout / "index.json").read_bytes())
    (manifest,) = listing["manifests"]
    # A registry that has one build hands it out for any platform.
    if (built_for := _blob(layout, _blob(layout, manifest)["config"])["architecture"]) != arch:
        raise Failure(f"{name} is there only for {built_for}, and not for {arch}.")
    manifest["annotations"] = {"io.containerd.image.name": name}
    (layout / "index.json").write_text(json.dumps(listing, sort_keys=True))
    with tarfile.open(archive, "w") as tar:
        for path in sorted(path for path in layout.rglob("*") if path.is_file()):
            entry = tarfile.TarInfo(str(path.relative_to(layout)))
            entry.size = path.stat().st_size
            with path.open("rb") as content:
                tar.addfile(entry, content)
    return archive


def _blob(layout: Path, descriptor: dict[str, str]) -> dict[str, Any]:
    return dict(json.loads((layout / "blobs" / descriptor["digest"].replace(":", "/")).read_bytes()))
