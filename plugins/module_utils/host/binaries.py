"""Binaries, in one directory for each version: fetched and verified, and cleared once nothing uses them."""

from __future__ import annotations

import os
import shutil
import tarfile
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import IO

from .. import download, files
from ..errors import Failure
from .changes import Changes
from .part import Download, Part, all_recorded


def is_staged(wanted: Download) -> bool:
    return all(os.path.exists(path) for path in wanted.paths)


def stage(wanted: Download) -> None:
    try:
        _stage(wanted)
    except download.WrongChecksum as error:
        raise Failure(
            f"{error} It was not installed. Mend the mirror or the bundle or, for a build of your own, "
            f"give its digest in download_checksums under {wanted.upstream}."
        ) from None
    except (tarfile.TarError, zipfile.BadZipFile, EOFError):
        raise Failure(f"{download.shown(wanted.url)} is not the archive that its name promises.") from None
    except Failure as error:
        raise Failure(f"{error} Check the version, download_mirror and the host's way to that server.") from None
    if not is_staged(wanted):
        raise Failure(f"{download.shown(wanted.url)} does not hold all of {', '.join(wanted.paths)}.")


@contextmanager
def borrowed(wanted: Download) -> Iterator[str]:
    """The path of a program, which a host that lacks it gets for the time being."""
    if is_staged(wanted):
        yield wanted.paths[0]
        return
    # Where programs lie, as /tmp may forbid running them.
    parent = next((each for each in Path(wanted.directory).parents if each.is_dir()), Path("/"))
    with tempfile.TemporaryDirectory(prefix=".keelson-", dir=parent) as scratch:
        wanted = replace(wanted, directory=scratch)
        stage(wanted)
        yield wanted.paths[0]


def expected_digest(wanted: Download) -> str:
    return wanted.sha256 or download.published_checksum(wanted.checksum_url, os.path.basename(wanted.upstream))


def _stage(wanted: Download) -> None:
    digest = expected_digest(wanted)
    if not wanted.archive:
        with files.replacing(wanted.paths[0], 0o755) as program:
            download.save(wanted.url, program, digest)
        return
    files.make_directory(wanted.directory)
    with (
        tempfile.TemporaryDirectory(dir=wanted.directory, prefix=".") as unpacked,
        tempfile.TemporaryFile(dir=wanted.directory) as archive,
    ):
        download.save(wanted.url, archive, digest)
        archive.seek(0)
        for name, executable, source in _members(archive, wanted.upstream.endswith(".zip")):
            if name in wanted.programs or (executable and "*" in wanted.programs):
                with files.replacing(os.path.join(unpacked, name), 0o755) as program:
                    shutil.copyfileobj(source, program, files.CHUNK)
        # The named programs come last, since their presence stands for the whole archive.
        for name in sorted(os.listdir(unpacked), key=wanted.programs.__contains__):
            os.replace(os.path.join(unpacked, name), os.path.join(wanted.directory, name))
    files.sync_directory(wanted.directory)


def _members(archive: IO[bytes], zipped: bool) -> Iterator[tuple[str, bool, IO[bytes]]]:
    if zipped:
        with zipfile.ZipFile(archive) as packed:
            yield from ((os.path.basename(name), False, packed.open(name)) for name in packed.namelist())
        return
    with tarfile.open(fileobj=archive) as tar:
        for member in tar:
            if member.isfile() and (source := tar.extractfile(member)):
                yield os.path.basename(member.name), bool(member.mode & 0o100), source


# A container is stopped and entered with the runc and the shim that started it.
BUNDLES = Path("/run/containerd/io.containerd.runtime.v2.task")


def clear(former: Part, part: Part, changes: Changes) -> None:
    """When the last part leaves a version, that one stays as the previous, and those that nothing uses go."""
    parts = [part, *(other for other in all_recorded().values() if other.name != part.name)]
    used = {Path(own.directory) for each in parts for own in each.downloads}
    for previous in {Path(own.directory) for own in former.downloads} - used:
        for version in sorted(set(previous.parent.glob("*")) - used - {previous}):
            if not _serves_a_container(version) and changes.make(f"remove {version}"):
                shutil.rmtree(version)


def _serves_a_container(version: Path) -> bool:
    for note in (*BUNDLES.glob("*/*/options.json"), *BUNDLES.glob("*/*/shim-binary-path")):
        with suppress(FileNotFoundError):
            if f"{version}/" in note.read_text():
                return True
    return False
