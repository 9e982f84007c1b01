"""The half of a part that disturbs nothing: packages, accounts and programs."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from .. import commands
from . import accounts, binaries, kernel, ledger, packages
from .changes import Changes
from .part import Part


def stage(parts: Sequence[Part], changes: Changes) -> None:
    for part in parts:
        missing = [*packages.missing(part.packages), *kernel.packages_for(part.kernel_modules)]
        if missing and changes.make(f"install {', '.join(missing)}"):
            _install(missing)
        for command in accounts.making(part.users, part.groups):
            if changes.make(f"{command[0]} {command[-1]}"):
                ledger.note(ledger.USERS if command[0] == "useradd" else ledger.GROUPS, command[-1:])
                commands.run(command)
    wanted = {download.upstream: download for part in parts for download in part.downloads}
    due = [
        download
        for download in wanted.values()
        if not binaries.is_staged(download) and changes.make(f"download {download.upstream}")
    ]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(binaries.stage, due))


def _install(names: Sequence[str]) -> None:
    before = packages.installed()
    try:
        packages.install(names)
    finally:
        # With those that they have brought along.
        ledger.note(ledger.PACKAGES, packages.installed() - before)
