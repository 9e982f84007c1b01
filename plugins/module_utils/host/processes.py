"""The programs of a node as they run. Their flags count, and not what a file or kubeadm-config says they should be."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from .. import commands, layout

Flags = dict[str, list[str]]
# The kernel cuts a process's name there.
LONGEST_NAME = 15


@dataclass(frozen=True)
class Process:
    pid: int

    def flags(self) -> Flags:
        return parse_flags(self._strings("cmdline")[1:])

    def environment(self) -> dict[str, str]:
        return dict(each.partition("=")[::2] for each in self._strings("environ"))

    def version(self) -> str:
        return "".join(re.findall(r"\d+\.\d+\.\d+", commands.attempt([self.program, "--version"]).stdout)[:1])

    @property
    def program(self) -> str:
        """Also of one that a package has since replaced."""
        return f"/proc/{self.pid}/exe"

    @property
    def is_roots(self) -> bool:
        return os.stat(f"/proc/{self.pid}").st_uid == 0

    @property
    def is_alive(self) -> bool:
        return os.path.exists(self.program)

    @property
    def age(self) -> float:
        ticks = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()[19]
        return float(Path("/proc/uptime").read_text().split()[0]) - int(ticks) / os.sysconf("SC_CLK_TCK")

    def inside(self, path: str) -> Path:
        """What the process sees under that path."""
        return Path(f"/proc/{self.pid}/root{path}")

    def on_host(self, path: str) -> str:
        """Empty if the path is not mounted from the host."""
        return host_path(path, *(Path(f"/proc/{each}/mountinfo").read_text() for each in (self.pid, "self")))

    def _strings(self, name: str) -> list[str]:
        return [each for each in os.fsdecode(Path(f"/proc/{self.pid}/{name}").read_bytes()).split("\0") if each]


def servers() -> dict[str, list[Process]]:
    """By those that listen on the host's network, as a workload may run programs of the same names."""
    listing = commands.run(["ss", "--listening", "--tcp", "--numeric", "--processes", "--no-header"])
    found = set(re.findall(r'\("([^"]+)",pid=(\d+)', listing))
    return {
        name: [Process(int(pid)) for each, pid in sorted(found) if each == name[:LONGEST_NAME]]
        for name in layout.SERVERS
    }


def of_unit(unit: str) -> Process | None:
    pid = int(commands.run(["systemctl", "show", "--value", "--property=MainPID", unit]))
    return Process(pid) if pid else None


def parse_flags(words: Sequence[str]) -> Flags:
    flags: Flags = {}
    for word, following in zip(words, [*words[1:], "-"]):
        if word.startswith("-"):
            name, equals, value = word.lstrip("-").partition("=")
            given = value if equals else "true" if following.startswith("-") else following
            flags.setdefault(name.replace("_", "-"), []).append(given)
    return flags


def host_path(path: str, its_mounts: str, our_mounts: str) -> str:
    def below(inner: str, outer: str) -> bool:
        return Path(inner).is_relative_to(outer)

    # The device, the place in its file system, and the mount point. Of two at one point, the later counts.
    theirs, ours = ([line.split()[2:5] for line in text.splitlines()] for text in (its_mounts, our_mounts))
    device, root, point = max((each for each in reversed(theirs) if below(path, each[2])), key=lambda m: len(m[2]))
    place = str(Path(root, os.path.relpath(path, point)))
    # A container's own root is mounted on the host too, below /run.
    sources = [m for m in ours if m[0] == device and below(place, m[1]) and not m[2].startswith("/run/containerd/")]
    nearest = min(sources, key=lambda each: len(each[2]), default=None)
    return str(Path(nearest[2], os.path.relpath(place, nearest[1]))) if nearest else ""
