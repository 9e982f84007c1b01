"""The other installer's units, drop-ins and packages, which would otherwise win over ours."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable

from .. import commands, files, layout
from ..host import unit_files

# Our units have these too, or do as well without them.
HARMLESS = frozenset(
    [
        "After",
        "Before",
        "Conflicts",
        "Description",
        "Documentation",
        "Environment",
        "EnvironmentFile",
        "ExecStart",
        "LimitNOFILE",
        "NotifyAccess",
        "Restart",
        "RestartSec",
        "StartLimitInterval",
        "StartLimitIntervalSec",
        "Type",
        "User",
        "WantedBy",
        "Wants",
    ]
)


def replaced(name: str) -> list[str]:
    """The unit's file, and those of its drop-ins that name a command. Other drop-ins hold for our unit too."""
    return [*_shown(name, "FragmentPath"), *_overriding(name)]


def kept_text(name: str) -> str:
    drop_ins = set(_shown(name, "DropInPaths")) - set(_overriding(name))
    return "".join([*map(files.text_or_nothing, drop_ins), commands.run(["systemctl", "show-environment"])])


def lost_directives(name: str) -> list[str]:
    return sorted(
        {key for path in replaced(name) for key in re.findall(r"(?m)^(\w+)=", files.text_or_nothing(path))} - HARMLESS
    )


def shadows(name: str) -> list[str]:
    """A drop-in under /etc hides a package's of the same name."""
    return [f"{layout.UNITS}/{name}.service.d/{os.path.basename(path)}" for path in _overriding(name)]


def shadow(name: str) -> None:
    for path in shadows(name):
        files.write(path, unit_files.NOTICE.encode(), 0o644)


def unheld_packages(names: Iterable[str]) -> list[str]:
    """Those that hold the units' files. Their scripts stop or restart the unit of that name, which is now ours."""
    if not commands.exists("apt-mark"):
        return []
    paths = [path for name in names for path in replaced(name)]
    # dpkg knows a file by the path that its package gave, with or without /usr.
    spellings = [prefix + path.removeprefix("/usr") for path in paths for prefix in ("", "/usr")]
    owners = re.findall(r"(?m)^([a-z0-9][\w.+-]+): /", commands.attempt(["dpkg-query", "--search", *spellings]).stdout)
    return sorted(set(owners) - set(commands.run(["apt-mark", "showhold"]).split()))


def mark(verb: str, packages: list[str]) -> None:
    if packages:
        commands.run(["apt-mark", verb, *packages])


def _overriding(name: str) -> list[str]:
    return [
        path for path in _shown(name, "DropInPaths") if re.search(r"(?m)^\s*ExecStart\s*=", files.text_or_nothing(path))
    ]


def _shown(name: str, what: str) -> list[str]:
    return commands.run(["systemctl", "show", "--value", f"--property={what}", f"{name}.service"]).split()
