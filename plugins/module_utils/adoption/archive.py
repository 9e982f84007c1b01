"""The way back: a host's findings, and each path that a swap touches as it was before. See docs/stored-formats.md."""

from __future__ import annotations

import os
import shutil
import stat
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from .. import files, layout, record
from ..decoder import decode
from ..errors import Failure
from .findings import Findings

INDEX, COPIES = f"{layout.ADOPTION}/index.json", f"{layout.ADOPTION}/files"


@dataclass
class Archive:
    findings: Findings
    # By path, its mode, owner and group. Empty if there was nothing.
    paths: dict[str, list[int]] = field(default_factory=dict)
    # By half of the host, the paths that go back with it. The others go back last.
    halves: dict[str, list[str]] = field(default_factory=dict)
    swapped: list[str] = field(default_factory=list)
    held_packages: list[str] = field(default_factory=list)
    stopped_timers: list[str] = field(default_factory=list)

    def save(self) -> None:
        files.make_directory(layout.ADOPTION, 0o700)
        record.store(INDEX, asdict(self))

    def keep(self, wanted: Mapping[str, Iterable[str]]) -> None:
        """By half. A path is copied only once, since afterwards it may be ours."""
        files.make_directory(layout.ADOPTION, 0o700)
        for half, paths in wanted.items():
            self.halves[half] = sorted({*self.halves.get(half, ()), *paths})
            for path in (path for path in self.halves[half] if path not in self.paths):
                status = os.stat(path) if os.path.exists(path) else None
                # Not a link to a directory, through which the next copies would land on their originals.
                if os.path.lexists(path) and not os.path.isdir(path):
                    _copy(path, COPIES + path)
                self.paths[path] = [status.st_mode, status.st_uid, status.st_gid] if status else []
        self.save()

    def note(self, half: str, is_swapped: bool) -> None:
        self.swapped = sorted({*self.swapped, half} if is_swapped else set(self.swapped) - {half})
        self.save()

    def put_back(self, paths: Iterable[str]) -> None:
        """The files of a directory before the directory."""
        for path in sorted(paths, reverse=True):
            if os.path.islink(COPIES + path) or os.path.isfile(COPIES + path):
                _copy(COPIES + path, path)
            elif self.paths[path]:
                mode, owner, group = self.paths[path]
                os.chown(path, owner, group)
                os.chmod(path, stat.S_IMODE(mode))
            elif os.path.isdir(path) and not os.path.islink(path):
                with suppress(OSError):
                    os.rmdir(path)
            else:
                Path(path).unlink(missing_ok=True)


def load() -> Archive | None:
    stored = record.read_stored(INDEX)
    if stored is None and os.path.exists(INDEX):
        raise Failure(f"{INDEX} is damaged, so this host has no way back. Put the file back from a copy of the disk.")
    return decode(Archive, stored) if stored else None


def required() -> Archive:
    if not (found := load()):
        raise Failure(f"{INDEX} has gone during the run. Is another run going on?")
    return found


def _copy(source: str, target: str) -> None:
    """In one rename. The kubelet passes over the staged file, as its name begins with a dot."""
    files.make_directory(os.path.dirname(target))
    if os.path.islink(source):
        Path(target).unlink(missing_ok=True)
        os.symlink(os.readlink(source), target)
        return
    status = os.stat(source)
    with open(source, "rb") as original, files.replacing(target, stat.S_IMODE(status.st_mode)) as copy:
        shutil.copyfileobj(original, copy)
        os.fchown(copy.fileno(), status.st_uid, status.st_gid)
    os.utime(target, ns=(status.st_atime_ns, status.st_mtime_ns))
