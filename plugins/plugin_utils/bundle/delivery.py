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


class Delivering(Action):
    """Without a bundle it only runs the module of its task."""

    _requires_connection = True

    def act(self, task_vars: dict[str, Any]) -> Result:
        return self.supplied(str(self._task.resolved_action), self._task.args, task_vars, not self._task.check_mode)

    def supplied(self, module: str, arguments: dict[str, Any], task_vars: dict[str, Any], needed: bool) -> Result:
        if not (needed and any(_bundled(arguments))):
            return dict(self._execute_module(module, arguments, task_vars=task_vars))
        arguments, copies = copy.deepcopy(arguments), dict[str, str]()
        # A directory that the caller has made is the caller's to remove.
        borrowed = self._connection._shell.tmpdir
        inbox = borrowed or self._make_tmp_path()
        try:
            for entry in [entry for entry in _bundled(arguments) if not self._is_staged(entry)]:
                source = entry["url"].removeprefix(SCHEME)
                if not os.path.isfile(source):
                    what = entry.get("upstream", source)
                    raise Failure(f"The bundle in bundle_dir lacks {what}. Run the playbook bundle for that version.")
                if source not in copies:
                    copies[source] = f"{inbox}{os.path.basename(source)}"
                    self._connection.put_file(source, copies[source])
                entry["url"] = f"file://{urllib.parse.quote(copies[source])}"
            return dict(self._execute_module(module, arguments, task_vars=task_vars))
        finally:
            if not borrowed:
                self._remove_tmp_path(inbox, force=True)  # type: ignore[no-untyped-call]

    def _is_staged(self, entry: dict[str, Any]) -> bool:
        if "programs" not in entry:
            return False
        listing = shlex.join(["ls", *Download(**entry).paths])
        return not self._low_level_execute_command(listing)["rc"]  # type: ignore[no-untyped-call]


def _bundled(value: Any) -> Iterator[dict[str, Any]]:
    if isinstance(value, dict) and "sha256" in value and str(value.get("url")).startswith(SCHEME):
        yield value
    for inner in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _bundled(inner)
