"""Upstream's own files and images, gathered by the playbook `bundle`."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import yaml

from ansible_collections.keelson.k8s.plugins.plugin_utils.bundle import index
from ansible_collections.keelson.k8s.plugins.plugin_utils.settings.downloads import IMAGE_REPOSITORIES
from lab import CHECKOUT, cache, conda, inventory
from lab.layout import ARCHITECTURE, Topology
from lab.shell import LabError

BUNDLE = "upstream-bundle"
# They say where this machine finds things. The lab's hosts can reach none of that.
SERVERS = ("download_mirror", "registry_mirror", "dl_k8s_io_url", "github_url", *IMAGE_REPOSITORIES.values())


def read_settings(path: Path | None) -> dict[str, Any]:
    try:
        settings = (yaml.safe_load(path.read_bytes()) if path else None) or {}
    except (OSError, yaml.YAMLError) as error:
        raise LabError(f"Cannot read --settings {path}: {error}") from None
    if not isinstance(settings, dict):
        raise LabError(f"--settings {path} is not a YAML mapping. Write one `name: value` on each line.")
    return settings


def without_servers(settings: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if name not in SERVERS}


def gather(settings: dict[str, Any]) -> index.Index:
    """On this machine's own network. What an earlier call has gathered is checked, and not fetched again."""
    directory = cache.ROOT / BUNDLE
    path = os.pathsep.join((str(Path(sys.executable).parent), str(conda.utilities()), os.environ["PATH"]))
    with tempfile.TemporaryDirectory() as scratch:
        hosts, variables = Path(scratch, "hosts.json"), Path(scratch, "settings.json")
        hosts.write_text(json.dumps(inventory.hosts(Topology())))
        own = {"bundle_dir": str(directory), "bundle_architectures": [ARCHITECTURE]}
        variables.write_text(json.dumps({**settings, **own}, default=str))
        if subprocess.call(
            ["ansible-playbook", "-i", str(hosts), "keelson.k8s.bundle", "-e", f"@{variables}"],
            cwd=CHECKOUT,
            env={**os.environ, "PATH": path},
            stdin=subprocess.DEVNULL,
        ):
            raise LabError("--from upstream needs the internet, or mirrors named in --settings FILE. See above.")
    index.load.cache_clear()
    return index.load(str(directory))


def tree(bundle: index.Index) -> Path:
    """The bundle's files in the mirror's layout."""
    files = {url.removeprefix("https://"): bundle.path(entry) for url, entry in bundle.files.items()}

    def link(target: Path) -> None:
        for name, file in files.items():
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            (target / name).symlink_to(file)

    return cache.entry("upstream-files", files, link)
