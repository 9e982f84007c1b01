"""Files that are whole or absent, whatever the umask and whenever the power goes."""

from __future__ import annotations

import hashlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from .errors import Failure

CHUNK = 1 << 20


def sha256(path: str | Path) -> str:
    digest = hashlib.sha256()
    with open(path, "rb") as stream:
        while chunk := stream.read(CHUNK):
            digest.update(chunk)
    return digest.hexdigest()


def make_directory(path: str | Path, mode: int = 0o755) -> None:
    """Create what is missing of `path`. Directories that exist keep their mode."""
    path = Path(path)
    if not path.is_dir():
        make_directory(path.parent)
        path.mkdir(mode, exist_ok=True)
        path.chmod(mode)


def free_space(directory: str | Path) -> int:
    """Also of one that is yet to be made."""
    directory = Path(directory).absolute()
    return shutil.disk_usage(next(path for path in (directory, *directory.parents) if path.exists())).free


def require_space(directory: str | Path, needed: int, what: str) -> None:
    directory = Path(directory).absolute()
    if (free := free_space(directory)) < needed:
        raise Failure(f"{directory} has {free >> 20} MiB free; {(needed >> 20) + 1} MiB are needed for {what}.")


def set_access(path: str | Path, mode: int, owner: str | None = None, group: str | None = None) -> None:
    if owner:
        shutil.chown(path, user=owner)
    if group:
        shutil.chown(path, group=group)
    os.chmod(path, mode)


def sync_directory(path: str | Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def replacing(path: str | Path, mode: int, owner: str | None = None, group: str | None = None) -> Iterator[IO[bytes]]:
    """A stream that takes the place of `path` in one rename, if the block ends without an error."""
    path = Path(path)
    make_directory(path.parent)
    descriptor, staged = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.", suffix=".part")
    try:
        with open(descriptor, "w+b") as stream:
            yield stream
            stream.flush()
            os.fsync(descriptor)
        set_access(staged, mode, owner, group)
        os.replace(staged, path)
        sync_directory(path.parent)
    finally:
        Path(staged).unlink(missing_ok=True)


def write(path: str | Path, data: bytes, mode: int, owner: str | None = None, group: str | None = None) -> None:
    with replacing(path, mode, owner, group) as stream:
        stream.write(data)


def make_secret_directory(path: str | Path) -> None:
    """A directory of our making keeps what it holds out of git; one that the operator made is left as it is."""
    if not Path(path).is_dir():
        make_directory(path, 0o700)
        write(Path(path, ".gitignore"), b"*\n", 0o644)


@contextmanager
def nameless(text: str) -> Iterator[str]:
    """A path by which a child process reads a secret. No directory lists it, so a killed run leaves nothing."""
    with tempfile.TemporaryFile() as stream:
        stream.write(text.encode())
        stream.flush()
        yield f"{os.path.realpath('/proc/self')}/fd/{stream.fileno()}"


def text_or_nothing(path: str) -> str:
    return Path(path).read_text(errors="replace") if os.path.isfile(path) else ""
