"""Every host's configuration and every manifest as files to review, without secrets."""

from __future__ import annotations

import base64
import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import yaml

from ...module_utils import files
from ...module_utils.download import shown
from ...module_utils.errors import Failure
from ...module_utils.host.part import Directory, File, Part
from ..addons import registry
from ..checks import addressing
from ..cluster.spec import Cluster
from ..components import backup, bridge
from ..components.assembly import parts_of
from ..problems import Problems

OURS = HOSTS, MANIFESTS = ("hosts", "manifests")
MARK = ".rendered-by-keelson"
MARK_TEXT = "keelson.k8s.render replaces all that is in hosts/ and manifests/.\n"
HIDDEN = "(hidden: this file may hold a secret)\n"
NOT_TEXT = "(not shown: this file is not text)\n"


class Dumper(yaml.CSafeDumper):
    def represent_str(self, data: str) -> yaml.ScalarNode:
        return self.represent_scalar("tag:yaml.org,2002:str", data, style="|" if "\n" in data else None)


Dumper.add_representer(str, Dumper.represent_str)


def of_manifests(objects: Mapping[str, list[Any]]) -> dict[str, str]:
    """By relative path."""
    return {
        f"{MANIFESTS}/{name}.yml": _without_logins(yaml.dump_all(items, Dumper=Dumper, allow_unicode=True, width=120))
        for name, items in objects.items()
    }


def of_hosts(cluster: Cluster, problems: Problems) -> dict[str, str]:
    """By relative path. It checks the settings, but not whether the hosts are fit for a run."""
    addressing.check(cluster, problems)
    backup.check(cluster.settings, problems)
    registry.check(cluster, problems)
    problems.stop_if_any()
    ranges = bridge.node_ranges(cluster, problems)
    problems.stop_if_any()
    found = {}
    for host in (host for host in cluster.hosts if host.observation):
        parts = [part for own in parts_of(cluster, host, ranges).values() for part in own]
        home = f"{HOSTS}/{host.node_name}"
        found[f"{home}/parts.yml"] = yaml.safe_dump({part.name: _outline(part) for part in parts}, sort_keys=False)
        found.update({home + file.path: _text(file) for part in parts for file in part.files})
    return found


def store(directory: Path, wanted: Mapping[str, str], unread: Collection[str], check: bool) -> list[dict[str, str]]:
    """Returns the differences, as Ansible shows them. The files of `unread` hosts stay as they are."""
    if not (directory / MARK).exists() and any((directory / name).exists() for name in OURS):
        raise Failure(
            f"render_dir is {directory}, which has a {HOSTS} or {MANIFESTS} that render did not make and would "
            "replace. Name another directory."
        )
    wanted = {MARK: MARK_TEXT, **wanted}
    paths = [directory / MARK, *(path for name in OURS for path in (directory / name).rglob("*"))]
    spared = tuple(f"{HOSTS}/{name}/" for name in unread)
    held = {str(path.relative_to(directory)): path.read_bytes() for path in paths if path.is_file()}
    stale = [name for name in held if name not in wanted and not name.startswith(spared)]
    due = [name for name, text in wanted.items() if held.get(name) != text.encode()]
    if not check:
        for name in stale:
            (directory / name).unlink()
        for path in sorted(paths, reverse=True):
            if path.is_dir() and not path.is_symlink() and not any(path.iterdir()):
                path.rmdir()
        for name in due:
            files.write(directory / name, wanted[name].encode(), 0o644)
    return [
        {
            "before_header": name,
            "after_header": name,
            "before": held.get(name, b"").decode(errors="replace"),
            "after": wanted.get(name, ""),
        }
        for name in sorted([*stale, *due])
    ]


def _text(file: File) -> str:
    if file.secret:
        return HIDDEN
    try:
        return _without_logins(base64.b64decode(file.data).decode())
    except UnicodeDecodeError:
        return NOT_TEXT


def _without_logins(text: str) -> str:
    return re.sub(r"(?<=://)[^/\s]+@", "(hidden)@", text)


def _outline(part: Part) -> dict[str, Any]:
    """All of a part but the content of its files."""
    outline = {
        "packages": part.packages,
        "kernel modules": part.kernel_modules,
        "sysctls": part.sysctls,
        "users": part.users,
        "groups": part.groups,
        "downloads": [shown(download.url) for download in part.downloads],
        "directories": {each.path: _access(each) for each in part.directories},
        "files": {each.path: _access(each) for each in part.files},
        "links": part.links,
        "certificates": part.certificates,
        "service": part.service and part.service.unit,
    }
    return {name: value for name, value in outline.items() if value}


def _access(each: Directory | File) -> str:
    return f"{each.mode:04o} {each.owner}:{each.group}"
