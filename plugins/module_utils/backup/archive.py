"""The backup's tar, written and read as streams. docs/backup-format.md describes it."""

from __future__ import annotations

import hashlib
import io
import json
import os
import tarfile
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import IO

from .. import files, layout
from ..errors import Failure
from ..etcd import snapshot
from ..record import ClusterRecord

FORMAT = 1
MANIFEST = "manifest.json"
SUMS = "SHA256SUMS"
SNAPSHOT = "snapshot.db"
KEYS = "kubernetes"
PAYLOAD = (*(f"{KEYS}/{name}" for name in layout.CLUSTER_KEYS), SNAPSHOT)
MOST_ENTRIES = 1000
# For all but the snapshot.
MOST_BYTES = 8 << 20


@dataclass(frozen=True)
class Manifest:
    cluster: ClusterRecord
    # ISO 8601, in UTC.
    created: str
    revision: int
    # Each file's name in the archive, to its SHA-256.
    digests: dict[str, str]

    def dumps(self) -> bytes:
        return json.dumps({"format": FORMAT, **asdict(self)}, indent=1, sort_keys=True).encode() + b"\n"

    @classmethod
    def loads(cls, data: bytes) -> Manifest:
        try:
            stored = json.loads(data)
            if stored["format"] != FORMAT:
                raise Failure(f"it has format {stored['format']}, which needs a newer release of keelson.k8s")
            digests = {name: str(stored["digests"][name]) for name in PAYLOAD}
            return cls(ClusterRecord(**stored["cluster"]), stored["created"], stored["revision"], digests)
        except (ValueError, KeyError, TypeError):
            raise Failure(f"its {MANIFEST} is damaged, or from a newer release of keelson.k8s") from None


def write(
    path: Path,
    cluster: ClusterRecord,
    created: datetime,
    keys: Mapping[str, bytes],
    snapshot_file: Path,
    saved: snapshot.Snapshot,
) -> None:
    small = {f"{KEYS}/{name}": data for name, data in keys.items()}
    digests = {**{name: hashlib.sha256(data).hexdigest() for name, data in small.items()}, SNAPSHOT: saved.sha256}
    manifest = Manifest(cluster, created.isoformat(), saved.revision, digests).dumps()
    with files.replacing(path, 0o600) as stream, tarfile.open(fileobj=stream, mode="w") as tar:

        def add(name: str, size: int, content: IO[bytes]) -> None:
            entry = tarfile.TarInfo(name)
            entry.size, entry.mode, entry.mtime = size, 0o600, int(created.timestamp())
            tar.addfile(entry, content)

        for name, data in {MANIFEST: manifest, SUMS: _sums(manifest, digests), **small}.items():
            add(name, len(data), io.BytesIO(data))
        with open(snapshot_file, "rb") as database:
            add(SNAPSHOT, saved.size, database)


def read(path: Path, into: Path | None = None) -> Manifest:
    """Check every byte against its digest, and unpack if told where. Failures are clauses for the caller to quote."""
    try:
        with tarfile.open(path, "r:") as tar:
            return _read(tar, _entries(tar), into)
    except tarfile.TarError as error:
        raise Failure(f"it is truncated, damaged or not a plain tar ({error})") from None


def _read(tar: tarfile.TarFile, entries: dict[str, tarfile.TarInfo], into: Path | None) -> Manifest:
    def content(name: str) -> IO[bytes]:
        stream = tar.extractfile(entries[name]) if name in entries else None
        if stream is None:
            raise Failure(f"it lacks {name}, so it is truncated or not a backup of keelson.k8s")
        if name != SNAPSHOT and entries[name].size > MOST_BYTES:
            raise Failure(f"its {name} is larger than {MOST_BYTES >> 20} MiB")
        return stream

    text = content(MANIFEST).read()
    manifest = Manifest.loads(text)
    if content(SUMS).read() != _sums(text, manifest.digests):
        raise Failure(f"its {MANIFEST} does not match {SUMS}, so it is damaged or was altered")
    strangers = sorted(set(entries) - {MANIFEST, SUMS, *PAYLOAD})
    if strangers:
        raise Failure(f"it holds {strangers[0]!r}, which its manifest does not list")
    if into:
        files.require_space(into, sum(entry.size for entry in entries.values()), "the unpacked backup")
    for name, expected in manifest.digests.items():
        source, digest = content(name), hashlib.sha256()
        with files.replacing(into / name, 0o600) if into else open(os.devnull, "wb") as target:
            while chunk := source.read(files.CHUNK):
                digest.update(chunk)
                target.write(chunk)
            if digest.hexdigest() != expected:
                raise Failure(f"its {name} does not match its digest, so it is damaged or was altered")
    if into:
        files.write(into / MANIFEST, text, 0o600)
    return manifest


def _entries(tar: tarfile.TarFile) -> dict[str, tarfile.TarInfo]:
    """The files by name. Only names of ours are ever written, but an archive that tries others is not trusted."""
    listed = list(islice(tar, MOST_ENTRIES + 1))
    if len(listed) > MOST_ENTRIES:
        raise Failure(f"it has more than {MOST_ENTRIES} entries, so it is not a backup of keelson.k8s")
    for entry in listed:
        if entry.name.startswith("/") or ".." in entry.name.split("/"):
            raise Failure(f"its entry {entry.name!r} has a path that escapes the archive")
        if not entry.isfile() and not entry.isdir():
            raise Failure(f"its entry {entry.name!r} is a link or a device, not a file")
    return {entry.name.removeprefix("./"): entry for entry in listed if entry.isfile()}


def _sums(manifest: bytes, digests: Mapping[str, str]) -> bytes:
    covered = {MANIFEST: hashlib.sha256(manifest).hexdigest(), **digests}
    return "".join(f"{digest}  {name}\n" for name, digest in sorted(covered.items())).encode()
