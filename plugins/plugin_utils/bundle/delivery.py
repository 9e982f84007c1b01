"""Bring a host the files that a module is about to need, from a bundle or the cache, over Ansible's own connection."""

from __future__ import annotations

import copy
import os
import shlex
import urllib.parse
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from ...module_utils import proxy, servers
from ...module_utils.errors import Failure
from ...module_utils.host.part import Download
from ..actions import Action, Result
from ..problems import Problems
from ..settings import parser
from ..settings.declaration import declarations, filled
from ..settings.downloads import DownloadSettings
from ..variables import Variables
from . import cache
from .index import SCHEME, Entry

# Few, so that the first files are on their way to the hosts while the link carries the next.
FETCHES = 2
Wanted = dict[str, Any]


def call(action: Action, module: str, arguments: dict[str, Any]) -> Result:
    """Without a bundle or download_run_once, it only runs the module."""
    wanted = list(_files(arguments))
    is_bundled = any(entry["url"].startswith(SCHEME) for entry in wanted)
    if not (is_bundled or (wanted and not action.check and _joins_cache(action))):
        return action.call(module, arguments)
    arguments, warnings = copy.deepcopy(arguments), list[str]()
    due = _unstaged(action, list(_files(arguments)))
    if not due:
        return action.call(module, arguments)

    def source_of(entry: Wanted) -> Entry | None:
        return _in_bundle(entry) if is_bundled else cache.fetch(Download(**entry), warnings.extend)

    copies: dict[str, str] = {}
    with action.temporary_directory() as inbox, ThreadPoolExecutor(FETCHES) as pool:
        for entry, source in zip(due, pool.map(source_of, due), strict=True):
            if source and source.path not in copies:
                copies[source.path] = f"{inbox}{os.path.basename(source.path)}"
                action._connection.put_file(source.path, copies[source.path])
            if source:
                entry.update(url=f"file://{urllib.parse.quote(copies[source.path])}", sha256=source.sha256)
        action.warn(warnings)
        return action.call(module, arguments)


def _in_bundle(entry: Wanted) -> Entry:
    path = entry["url"].removeprefix(SCHEME)
    if not os.path.isfile(path):
        what = entry.get("upstream", path)
        raise Failure(f"The bundle in bundle_dir lacks {what}. Run the playbook bundle for that version.")
    return Entry(path, entry["sha256"])


def _joins_cache(action: Action) -> bool:
    """If it does, this process learns the site's servers. The plan has refused bad values."""
    variables, known = Variables(action, action._task.delegate_to or action.host), declarations(DownloadSettings)
    if "download_run_once" not in variables.raw:
        return False
    declared = {name: known[name] for name in ("download_run_once", "download_servers")}
    given = {variables.host: variables.settings(declared, Problems())}
    settings = filled(DownloadSettings, parser.read(declared, given, Problems())[variables.host])
    # The controller's own environment names its proxy.
    proxy.use({})
    servers.use([servers.Server(**each) for each in settings.download_servers])
    return settings.download_run_once


def _unstaged(action: Action, wanted: list[Wanted]) -> list[Wanted]:
    """An image is always due."""
    paths = [Download(**entry).paths if "programs" in entry else [] for entry in wanted]
    listing = shlex.join(["ls", "-1d", "/", *(path for own in paths for path in own)])
    present = set(action._low_level_execute_command(listing)["stdout_lines"])  # type: ignore[no-untyped-call]
    return [entry for entry, own in zip(wanted, paths, strict=True) if not (own and present.issuperset(own))]


def _files(value: Any) -> Iterator[Wanted]:
    """The programs that an order names, and the images that it takes from a bundle."""
    url = value.get("url") if isinstance(value, dict) and "sha256" in value else None
    if isinstance(url, str) and url and (url.startswith(SCHEME) or "programs" in value):
        yield value
    for inner in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _files(inner)
