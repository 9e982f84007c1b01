"""One backup, from the snapshot to retention. The timer and the playbook both come here."""

from __future__ import annotations

import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime, timezone
from pathlib import Path

from .. import commands, files, layout, record
from ..errors import Failure
from ..etcd import snapshot
from ..record import ClusterRecord
from ..waiting import NotYet, file_lock, wait_for
from . import age, archive, drill, keys, labels, note, rehearsal, stores
from .config import Config
from .labels import Label

WORK = ".work"


@dataclass
class Outcome:
    path: str
    label: Label
    # The member that the snapshot came from.
    endpoint: str
    drill: drill.Report | None
    # Where the store holds this backup or, if another host was first, this period's. None without a store.
    remote: str | None = None
    removed: list[str] = field(default_factory=list)
    # What the rehearsal of an upgrade has read, in words.
    rehearsed: str = ""

    def lines(self) -> list[str]:
        lines = [f"Saved {self.path} ({self.label.size / (1 << 20):.1f} MiB, revision {self.label.revision})."]
        if self.drill:
            counts = ", ".join(f"{kind}: {count}" for kind, count in self.drill.counts.items())
            lines.append(f"The drill read {counts}.")
        if self.rehearsed:
            lines.append(self.rehearsed)
        if self.remote:
            lines.append(f"The store holds {self.remote}.")
        return [*lines, *(f"Removed {path}." for path in self.removed)]


def back_up(
    config: Config,
    scheduled: bool = False,
    now: datetime | None = None,
    purpose: str = "",
    upgrade: rehearsal.Rehearsal | None = None,
) -> Outcome:
    cluster = own_cluster(config)
    local = stores.Directory(Path(config.directory).absolute())
    with workspace(local.path) as work:
        outcome = _make(config, cluster, local, work, scheduled, purpose, now or datetime.now(timezone.utc), upgrade)
        note.write(None, config.record)
        outcome.removed = [
            f"{local}/{name}" for name in stores.prune(local, outcome.label, *config.limits(outcome.label.kind))
        ]
        if config.store:
            try:
                _send(config, stores.Remote.of(config, cluster.name), outcome)
            except Failure as error:
                raise Failure(f"{outcome.path} is saved, but the store was not brought up to date. {error}") from None
    return outcome


def own_cluster(config: Config) -> ClusterRecord:
    stored = record.read_stored(config.record)
    if stored is None or stored.get("state") == record.FORMING:
        raise Failure("This host has no record of a formed cluster. Run cluster.yml first.")
    return ClusterRecord(**stored)


def source(config: Config, directory: Path) -> str:
    """The member to take the snapshot from, provided that there is room for it."""
    endpoint, status = snapshot.healthy_member(config.etcdctl())
    files.require_space(directory, 2 * status.db_size, "the snapshot and its archive")
    return endpoint


def await_etcd(config: Config, seconds: int) -> None:
    """A run that was missed is made up for at boot, when etcd has only just started."""

    def healthy() -> None:
        try:
            snapshot.healthy_member(config.etcdctl())
        except Failure as error:
            raise NotYet(str(error)) from None

    wait_for("etcd", healthy, seconds, 2)


def _make(
    config: Config,
    cluster: ClusterRecord,
    local: stores.Directory,
    work: Path,
    scheduled: bool,
    purpose: str,
    now: datetime,
    upgrade: rehearsal.Rehearsal | None,
) -> Outcome:
    programs, name = config.programs, labels.file_name(cluster.name, now, bool(config.recipients))
    held = keys.read(config.kubernetes)
    if lacking := keys.missing(keys.sound(held)):
        raise Failure(
            f"{config.kubernetes} lacks {', '.join(lacking)}, or has it damaged. "
            "Run cluster.yml, which mends that, or back up on another control-plane host."
        )
    endpoint = source(config, work)
    database, packed = work / "snapshot", work / "packed"
    _, saved = snapshot.save(config.etcdctl().at(endpoint), programs.etcdutl, database)
    if keys.read(config.kubernetes) != held:
        raise Failure("The cluster's keys changed while the snapshot was taken. Back up again.")
    archive.write(packed, cluster, now, held, database, saved)
    # Here, as the host cannot open the backup once it is encrypted.
    rehearsed = rehearsal.run(upgrade, database, Path(config.kubernetes), work, config.etcd_prefix) if upgrade else ""
    database.unlink()
    report = _verify(config, packed, work)
    if config.recipients:
        age.encrypt(programs.age, config.recipients, packed, work / "encrypted")
        (work / "encrypted").replace(packed)
    label = Label(
        file=name,
        cluster_id=cluster.id,
        cluster_name=cluster.name,
        generation=cluster.generation,
        versions=cluster.versions,
        revision=saved.revision,
        size=packed.stat().st_size,
        sha256=files.sha256(packed),
        scheduled=scheduled,
        purpose=purpose,
    )
    local.add(packed, label)
    return Outcome(str(local.path / name), label, endpoint, report, rehearsed=rehearsed)


def _verify(config: Config, packed: Path, work: Path) -> drill.Report | None:
    unpacked = work / "unpacked"
    try:
        archive.read(packed, unpacked if config.drill else None)
    except Failure as error:
        raise Failure(f"The new backup failed its check: {error}") from None
    if not config.drill:
        return None
    report = drill.run(config.programs, unpacked / archive.SNAPSHOT, unpacked / archive.KEYS, work, config.etcd_prefix)
    if not report.canary:
        raise Failure(f"The drill found no Secret {drill.CANARY} in the snapshot. Run cluster.yml, which makes it.")
    shutil.rmtree(unpacked)
    record.store(Path(config.record).with_name(layout.DRILL_RECORD), {"time": int(time.time())})
    return report


def _send(config: Config, remote: stores.Remote, outcome: Outcome) -> None:
    """Hosts that find the period without a copy all upload, and `labels.settle` decides which stays."""
    label, held = outcome.label, remote.labels()
    latest = max((each.generation for each in held if each.cluster_id == label.cluster_id), default=0)
    if latest > label.generation:
        raise Failure(
            f"{remote} holds generation {latest} of this cluster and this host has generation {label.generation}: "
            "the cluster was restored without it. Stop or reset this host."
        )
    earlier = labels.of_period(held, label, config.period) if label.scheduled else []
    if earlier:
        outcome.remote = f"{remote}/{earlier[-1].file}"
        note.write(earlier[-1].created, config.record)
        return
    remote.add(Path(outcome.path), label)
    note.write(label.created, config.record)
    kept, gone = labels.settle(remote.labels(), label, config.period, *config.limits(label.kind))
    for each in gone:
        remote.remove(each)
    outcome.remote = f"{remote}/{kept.file}"
    outcome.removed += [f"{remote}/{each.file}" for each in gone]


@contextmanager
def workspace(directory: Path) -> Iterator[Path]:
    """One run at a time, in a private directory that is cleared of what a killed run left."""
    files.make_directory(directory, 0o700)
    work = directory / WORK
    with file_lock(directory / ".lock", f"another backup into {directory} to end", commands.LONG_SECONDS):
        shutil.rmtree(work, ignore_errors=True)
        work.mkdir(0o700)
        try:
            yield work
        finally:
            shutil.rmtree(work, ignore_errors=True)
