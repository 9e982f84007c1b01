"""The `keelson` command for hosts: module_utils packed as one executable file."""

from __future__ import annotations

import functools
import io
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path

SOURCES = Path(__file__).parents[2] / "module_utils"
MAIN = b"import sys\n\nfrom keelson.cli import main\n\nsys.exit(main())\n"
RELATIVE_IMPORT = re.compile(r"^ *from (\.+)([\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


@functools.cache
def build() -> bytes:
    """The same sources give the same bytes, so that a host's copy changes only with the code that it runs."""
    entries = {"__main__.py": MAIN}
    for path in _needed(SOURCES / "cli.py"):
        name = "keelson" / path.relative_to(SOURCES)
        entries[name.as_posix()] = path.read_bytes()
        entries[name.with_name("__init__.py").as_posix()] = b""
    stream = io.BytesIO()
    stream.write(b"#!/usr/bin/python3\n")
    # Uncompressed, as zlib's output differs between its builds. A bare ZipInfo has a fixed date.
    with zipfile.ZipFile(stream, "w") as archive:
        for entry, source in sorted(entries.items()):
            archive.writestr(zipfile.ZipInfo(entry), source)
    return stream.getvalue()


def _needed(start: Path) -> set[Path]:
    found, pending = set(), {start}
    while pending:
        path = pending.pop()
        found.add(path)
        pending |= set(_imported(path)) - found
    return found


def _imported(path: Path) -> Iterator[Path]:
    for dots, module, names in RELATIVE_IMPORT.findall(path.read_text(encoding="utf-8")):
        origin = path.parents[len(dots) - 1].joinpath(*module.split("."))
        candidates = [origin / name for name in re.findall(r"\w+", names)] if origin.is_dir() else [origin]
        yield from filter(Path.is_file, (candidate.with_suffix(".py") for candidate in candidates))
