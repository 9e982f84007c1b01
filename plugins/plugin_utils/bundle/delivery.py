"""Bring a host the files of a bundle that a module is about to need, over Ansible's own connection."""

from __future__ import annotations

import copy
import os
import shlex
import urllib.parse
from collections.abc import Iterator
from typing import Any

from ...module_utils.errors import Failure
from ...module_utils.host.part import Download
from ..actions import Action, Result
from .index import SCHEME


def call(action: Action, module: str, arguments: dict[str, Any]) -> Result:
    """Without a bundle it only runs the module."""
    if not any(_bundled(arguments)):
        return action.call(module, arguments)
    arguments, copies = copy.deepcopy(arguments), dict[str, str]()
    with action.temporary_directory() as inbox:
        for entry in [entry for entry in _bundled(arguments) if not _is_staged(action, entry)]:
            source = entry["url"].removeprefix(SCHEME)
            if not os.path.isfile(source):
                what = entry.get("upstream", source)
                raise Failure(f"The bundle in bundle_dir lacks {what}. Run the playbook bundle for that version.")
            if source not in copies:
                copies[source] = f"{inbox}{os.path.basename(source)}"
                action._connection.put_file(source, copies[source])
            entry["url"] = f"file://{urllib.parse.quote(copies[source])}"
        return action.call(module, arguments)


def _is_staged(action: Action, entry: dict[str, Any]) -> bool:
    if "programs" not in entry:
        return False
    return not action._low_level_execute_command(shlex.join(["ls", *Download(**entry).paths]))["rc"]  # type: ignore[no-untyped-call]


def _bundled(value: Any) -> Iterator[dict[str, Any]]:
    if isinstance(value, dict) and "sha256" in value and str(value.get("url")).startswith(SCHEME):
        yield value
    for inner in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _bundled(inner)
