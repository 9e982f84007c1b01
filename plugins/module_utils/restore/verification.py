"""All that a restore checks before it stops anything.

Two steps, because blank hosts learn from the first which programs the second needs.
"""

from __future__ import annotations

import shutil
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .. import files
from ..backup import age, archive, drill, keys
from ..backup.config import Binaries
from ..errors import Failure
from ..etcd import snapshot, storage
from ..record import USUAL_PREFIX, ClusterRecord

# bbolt's magic number, after the first page's header.
DATABASE_MAGIC = (16, b"\xed\xda\x0c\xed")
# Far above what etcd can write, yet revisions stay below 2**53, exact in any JSON reader, for thousands of years.
REVISIONS_PER_SECOND = 100_000
REVISION_MARGIN = 1_000_000


@dataclass(frozen=True)
class Opened:
    """A backup unpacked in a private directory, which the caller removes when the restore is done."""

    directory: Path

    @property
    def snapshot(self) -> Path:
        return self.directory / archive.SNAPSHOT

    @property
    def manifest(self) -> archive.Manifest | None:
        """None for a bare snapshot."""
        path = self.directory / archive.MANIFEST
        return archive.Manifest.loads(path.read_bytes()) if path.exists() else None


@dataclass(frozen=True)
class Proof:
    snapshot: snapshot.Snapshot
    # Laid out like /etc/kubernetes: the keys to install on every control-plane host.
    keys: Path
    # Those of them that the host does not hold now.
    changed_keys: list[str]
    drill: drill.Report


def open_backup(
    source: Path,
    directory: Path,
    *,
    name: str | None,
    cluster_id: str | None,
    identity: str = "",
    age_program: str = "age",
    way_on: Callable[[ClusterRecord], str] = lambda other: "",
) -> Opened:
    """Decrypt, check and unpack a backup or bare snapshot. `name` and `cluster_id` are checked where known.

    `directory` is replaced, and is gone after a refusal. `identity` is the text of an age identity file.
    `way_on` says what to do about a backup of another cluster.
    """
    if not source.is_file():
        raise Failure(f"There is no backup file at {source}.")
    if directory.resolve() in source.resolve().parents:
        raise Failure(f"{source} lies in {directory}, which a restore empties. Move it elsewhere.")
    shutil.rmtree(directory, ignore_errors=True)
    files.make_directory(directory, 0o700)
    try:
        manifest = _unpack(source, directory, identity, age_program)
    except (Failure, OSError) as error:
        shutil.rmtree(directory)
        raise Failure(f"{source} cannot be restored: {str(error).rstrip('.')}.") from None
    other = manifest.cluster if manifest else None
    if other and (name not in (None, other.name) or cluster_id not in (None, other.id)):
        shutil.rmtree(directory)
        wanted = " ".join(filter(None, (name, cluster_id and f"(ID {cluster_id})")))
        raise Failure(
            f"{source} cannot be restored: it is of another cluster, {other.name} (ID {other.id}), and this one is "
            f"{wanted}. {way_on(other)}".rstrip()
        )
    return Opened(directory)


def require_fit(cluster: ClusterRecord, fixed: Mapping[str, Any]) -> None:
    """Whether data backed up from `cluster` can run under these unchangeable settings."""
    problems = []
    for setting in sorted(cluster.fixed.keys() & fixed.keys()):
        if cluster.fixed[setting] != fixed[setting]:
            problems.append(f"its {setting} is {cluster.fixed[setting]!r}, not {fixed[setting]!r}")
    if problems:
        raise Failure(f"The backup does not fit: {'; '.join(problems)}. Set the backup's values in the inventory.")


def prove(
    opened: Opened,
    programs: Binaries,
    present_keys: str | Path,
    data_dir: str | Path | None = None,
    prefix: str = USUAL_PREFIX,
) -> Proof:
    """Choose the keys to restore with, and read every Secret with them through a scratch API server. Needs root.

    `present_keys` is the host's /etc/kubernetes. `data_dir`, if the host is to run etcd, is checked for space.
    """
    verified = snapshot.verify(programs.etcdutl, opened.snapshot)
    if data_dir:
        files.require_space(data_dir, verified.size + storage.WAL_BYTES, "the restored data")
    present = keys.sound(keys.read(present_keys))
    chosen = keys.choose(present, keys.sound(keys.read(opened.directory / archive.KEYS)))
    keys.write(opened.directory / keys.CHOSEN, chosen)
    report = drill.run(programs, opened.snapshot, opened.directory / keys.CHOSEN, opened.directory, prefix)
    if not report.canary and not opened.manifest:
        raise Failure(f"The snapshot holds no Secret {drill.CANARY}, so nothing shows that it is of this cluster.")
    changed = [name for name, data in chosen.items() if present.get(name) != data]
    return Proof(verified, opened.directory / keys.CHOSEN, changed, report)


def revision_bump(snapshot_revision: int, live_revisions: Iterable[int] = (), now: float | None = None) -> int:
    """What to add to a snapshot's revision. Work it out once for a restore: all members need the same.

    The result is read off the clock, so it passes an earlier restore's even when no host is left to ask.
    """
    by_clock = int((time.time() if now is None else now) * REVISIONS_PER_SECOND)
    return max(by_clock, max([snapshot_revision, *live_revisions]) + REVISION_MARGIN) - snapshot_revision


def _unpack(source: Path, directory: Path, identity: str, age_program: str) -> archive.Manifest | None:
    decrypted = directory / "decrypted"
    if age.is_encrypted(source):
        age.decrypt(age_program, identity, source, decrypted)
        source = decrypted
    if not source.exists() or not source.stat().st_size:
        raise Failure("it is empty")
    offset, magic = DATABASE_MAGIC
    with open(source, "rb") as stream:
        bare = stream.read(offset + len(magic))[offset:] == magic
    manifest = None
    if bare:
        files.require_space(directory, source.stat().st_size, "a copy of the snapshot")
        shutil.copyfile(source, directory / archive.SNAPSHOT)
    else:
        manifest = archive.read(source, directory)
    decrypted.unlink(missing_ok=True)
    return manifest
