"""What is known of a backup without opening it, and the decisions that need no more: which to take, which to drop."""

from __future__ import annotations

import json
import re
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, fields
from datetime import datetime, timedelta, timezone
from zoneinfo import ZoneInfo

from ..errors import Failure
from ..record import ClusterRecord

FORMAT = 1
SUFFIX = ".json"
# To the microsecond, because the hosts' timers fire in the same second and share a store.
TIME = "%Y%m%dT%H%M%S.%fZ"
SCHEDULED, MANUAL, BEFORE_RESTORE = "scheduled", "manual", "restore"
FILE = re.compile(r"etcd-[^/]+-(\d{8}T\d{6}\.\d{6}Z)\.tar(\.age)?")


@dataclass(frozen=True)
class Label:
    """Lies unencrypted beside its backup, so it holds no secret."""

    file: str
    cluster_id: str
    cluster_name: str
    generation: int
    versions: dict[str, str]
    revision: int
    size: int
    sha256: str
    scheduled: bool
    # The operation that made it for a way back, such as "upgrade".
    purpose: str = ""

    @property
    def kind(self) -> str:
        return SCHEDULED if self.scheduled else self.purpose or MANUAL

    @property
    def created(self) -> datetime:
        return datetime.strptime(self.file.rpartition("-")[2].partition(".tar")[0], TIME).replace(tzinfo=timezone.utc)

    @property
    def rank(self) -> tuple[int, datetime]:
        """Hosts that a restore left behind can go on making backups. Those never count as newer."""
        return self.generation, self.created

    def dumps(self) -> bytes:
        return json.dumps({"format": FORMAT, **asdict(self)}, indent=1, sort_keys=True).encode() + b"\n"


@dataclass(frozen=True)
class Period:
    """The shortest gap of a schedule, by the clock that the timer follows: when that is put forward, a day has 23 h."""

    seconds: int
    # Empty for the host's own.
    time_zone: str = ""

    def number_at(self, moment: datetime) -> float:
        clock = moment.astimezone(ZoneInfo(self.time_zone) if self.time_zone else None)
        return clock.replace(tzinfo=timezone.utc).timestamp() // self.seconds


def file_name(cluster_name: str, created: datetime, encrypted: bool) -> str:
    name = f"etcd-{cluster_name}-{created.astimezone(timezone.utc).strftime(TIME)}.tar{'.age' if encrypted else ''}"
    if not FILE.fullmatch(name):
        raise Failure(f"The cluster's name, {cluster_name!r}, cannot be part of a file's name.")
    return name


def parse(file: str, data: bytes) -> Label | None:
    """The label of `file`, or None if `data` is not that. What is not understood is neither offered nor deleted."""
    try:
        stored = {"purpose": "", **json.loads(data)}
        label = Label(**{field.name: stored[field.name] for field in fields(Label)})
        sound = stored["format"] == FORMAT and label.file == file and FILE.fullmatch(file) and label.rank[0] >= 0
    except (ValueError, KeyError, TypeError):
        return None
    return label if sound else None


def newest(labels: Iterable[Label], where: str, name: str | None, cluster_id: str | None) -> Label:
    """The backup to restore. `name` and `cluster_id` narrow the choice as far as they are known."""
    labels = list(labels)
    ours = [each for each in labels if name in (None, each.cluster_name) and cluster_id in (None, each.cluster_id)]
    clusters = sorted({f"{each.cluster_name} (ID {each.cluster_id})" for each in ours or labels})
    remedy = "To restore a particular file, pass -e etcd_backup=FILE."
    if not ours:
        others = f" There are backups of {', '.join(clusters)}." if clusters else ""
        raise Failure(f"There is no complete backup of {name or 'this cluster'} in {where}.{others} {remedy}")
    if len(clusters) > 1:
        raise Failure(f"There are backups of several clusters in {where}: {', '.join(clusters)}. {remedy}")
    # What a restore has replaced is the last thing that another should bring back unasked.
    return max(ours, key=lambda each: (each.kind != BEFORE_RESTORE, each.rank))


def way_to_another(present: str, other: str, source: str) -> str:
    """For hosts that were reinstalled, and on which cluster.yml has then built a new cluster."""
    return (
        f"If the hosts' present cluster was built by mistake in place of that one, end it and then restore:\n"
        f"  ansible-playbook keelson.k8s.reset -e confirm={present}\n"
        f"  ansible-playbook keelson.k8s.etcd_restore -e confirm={other} -e {_argument('etcd_backup', source)}"
    )


def _argument(name: str, value: str) -> str:
    """Ansible splits NAME=VALUE at spaces."""
    return f"{name}={value}" if shlex.quote(value) == value else shlex.quote(json.dumps({name: value}))


def expired(labels: Iterable[Label], fresh: Label, keep: int, keep_days: int) -> list[Label]:
    """What may go now that `fresh` is verified: only its cluster's backups of its kind, and none that outranks it."""
    older = sorted(
        (
            each
            for each in labels
            if (each.cluster_id, each.kind) == (fresh.cluster_id, fresh.kind) and each.rank < fresh.rank
        ),
        key=lambda each: each.rank,
        reverse=True,
    )
    return [
        each
        for place, each in enumerate(older, start=2)
        if (keep and place > keep) or (keep_days and fresh.created - each.created > timedelta(days=keep_days))
    ]


def of_period(labels: Iterable[Label], label: Label, period: Period) -> list[Label]:
    """The scheduled copies that serve the same period as `label`, earliest first."""

    def slot(each: Label) -> tuple[str, int, float]:
        return each.cluster_id, each.generation, period.number_at(each.created)

    return sorted((each for each in labels if each.scheduled and slot(each) == slot(label)), key=lambda each: each.rank)


def settle(
    labels: Sequence[Label], sent: Label, period: Period, keep: int, keep_days: int
) -> tuple[Label, list[Label]]:
    """After an upload to a shared store: the copy that stands for `sent`, and what may go.

    Hosts need no lock for this. A backup goes only for one that outranks it, so no two remove each other's.
    """
    *rivals, kept = (of_period(labels, sent, period) if sent.scheduled else []) or [sent]
    if kept not in labels:
        return kept, []
    return kept, rivals + expired((each for each in labels if each not in rivals), kept, keep, keep_days)


def next_generation(labels: Sequence[Label], clusters: Sequence[ClusterRecord]) -> int:
    """The generation for a restore. `clusters` are the backup's record and the hosts'.

    It must pass every backup's too, or after restoring an early backup the new ones would never count as newest.
    """
    ids = {cluster.id for cluster in clusters}
    seen = [cluster.generation for cluster in clusters] + [each.generation for each in labels if each.cluster_id in ids]
    return max(seen) + 1
