"""A host's note that it has made a backup, and of when one last left the hosts."""

from __future__ import annotations

from datetime import datetime
from pathlib import Path

from .. import layout, record


def offsite(cluster_record: str = layout.CLUSTER_RECORD) -> int | None:
    """When the newest backup was made that is known to have reached a store."""
    return (record.read_stored(_path(cluster_record)) or {}).get("offsite")


def write(copied: datetime | None, cluster_record: str = layout.CLUSTER_RECORD) -> None:
    times = filter(None, (offsite(cluster_record), copied and int(copied.timestamp())))
    record.store(_path(cluster_record), {"offsite": max(times, default=None)})


def _path(cluster_record: str) -> Path:
    return Path(cluster_record).with_name(layout.BACKUP_RECORD)
