"""What `keelson backup` needs, and the timer that calls it."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace

from ...module_utils import layout
from ...module_utils.backup.config import PATH, Binaries, Config
from ...module_utils.backup.create import WORK
from ...module_utils.host.part import File, Part, Service
from ..cluster.spec import Cluster, Host
from ..problems import Problems
from ..settings import schedule
from ..settings.backup import BackupSettings
from . import external_etcd, formats

FIRST = "first-backup"


def check(settings: BackupSettings, problems: Problems) -> None:
    store = settings.remote_store
    if not store:
        return
    remote = store.partition(":")[0]
    if remote not in re.findall(r"^\s*\[(.+)\]\s*$", settings.etcd_backup_rclone_config or "", re.MULTILINE):
        problems.refuse(
            f"etcd_backup_store is {store}, but etcd_backup_rclone_config defines no remote {remote}. Define it there.",
            setting="etcd_backup_store",
        )
    if _exposed(settings):
        problems.refuse(
            f"etcd_backup_store is {store}, where backups, which hold the cluster's keys, would lie unencrypted. "
            "Set etcd_backup_recipients, or else etcd_backup_allow_unencrypted.",
            setting="etcd_backup_store",
        )


def parts(cluster: Cluster, host: Host) -> list[Part]:
    settings = host.settings
    if not host.is_control_plane or _exposed(settings):
        return []
    wanted = config(cluster, host, cluster.versions)
    files = [formats.file(PATH, wanted.dumps(), 0o600)]
    if settings.remote_store:
        files.append(formats.file(wanted.rclone_config, settings.etcd_backup_rclone_config or "", 0o600, secret=True))
    if settings.etcd_backup_schedule == schedule.NEVER:
        # Empty, so that its timer is taken away.
        return [replace(tools(cluster, host), files=files), *([Part(FIRST)] if host.part(FIRST).digest else [])]
    timer, units = _timer(settings)
    return [replace(tools(cluster, host), files=[*files, *units], service=timer), _first()]


def tools(cluster: Cluster, host: Host) -> Part:
    """age and rclone, as far as the settings call for them."""
    settings = host.settings
    return Part(
        "backup",
        packages=["age"] if settings.etcd_backup_recipients else [],
        downloads=[cluster.download("rclone", host)] if settings.remote_store else [],
    )


def config(cluster: Cluster, host: Host, versions: Mapping[str, str]) -> Config:
    """`versions` are those of the etcd and Kubernetes programs to use."""
    settings = host.settings
    scheduled = settings.etcd_backup_schedule != schedule.NEVER
    own_first = [member.client_url for member in sorted(cluster.etcd, key=lambda member: member is not host)]
    ca, cert, key = external_etcd.credentials(host)
    return Config(
        Binaries.installed(versions, rclone=cluster.binary("rclone", "rclone")),
        settings.etcd_external_endpoints or own_first,
        ca,
        cert,
        key,
        directory=settings.etcd_backup_directory,
        store=settings.remote_store,
        recipients=settings.etcd_backup_recipients,
        allow_unencrypted=settings.etcd_backup_allow_unencrypted,
        keep=settings.etcd_backup_keep,
        keep_days=settings.etcd_backup_keep_days,
        keep_manual=settings.etcd_backup_keep_manual,
        time_zone=schedule.time_zone(settings.etcd_backup_schedule),
        period_seconds=schedule.shortest_gap(settings.etcd_backup_schedule) if scheduled else schedule.DAY,
        drill=settings.etcd_backup_drill,
        etcd_prefix=cluster.etcd_prefix,
    )


def stays_on_hosts(settings: BackupSettings) -> bool:
    """Against the operator's wish."""
    return settings.etcd_backup_offsite and not settings.remote_store


def offsite_due(settings: BackupSettings) -> int:
    """The seconds for which a copy off the hosts will do. Where no timer sends it, the operator's own rhythm counts."""
    if settings.etcd_backup_schedule == schedule.NEVER:
        return 14 * schedule.DAY
    return 2 * max(schedule.longest_gap(settings.etcd_backup_schedule), 0 if settings.remote_store else schedule.DAY)


def _exposed(settings: BackupSettings) -> bool:
    return bool(settings.remote_store) and not (
        settings.etcd_backup_recipients or settings.etcd_backup_allow_unencrypted
    )


def _first() -> Part:
    """A timer of its own: on the schedule's, every boot would add a backup and push an older one out."""
    job = {"ExecStart": formats.command("systemctl", "start", "--no-block", "keelson-backup.service")}
    unless_made = {"ConditionPathExists": f"!{layout.STATE}/{layout.BACKUP_RECORD}"}
    timer, units = formats.timer(
        "keelson-backup-first", "Make a host's first backup", {"OnActiveSec": "2min"}, job, unless_made
    )
    return Part(FIRST, files=units, service=timer)


def _timer(settings: BackupSettings) -> tuple[Service, list[File]]:
    directory = settings.etcd_backup_directory
    job = {
        "ExecStart": formats.command(layout.COMMAND, "backup", "--scheduled", "--wait=120"),
        # A killed run leaves an unencrypted snapshot there. Whoever else holds the lock clears it too.
        "ExecStopPost": "-"
        + formats.command("flock", "--nonblock", f"{directory}/.lock", "rm", "-rf", f"{directory}/{WORK}"),
        "TimeoutStartSec": "12h",
        "Nice": "10",
        "PrivateTmp": "yes",
    }
    unit = {"After": "network-online.target etcd.service", "RequiresMountsFor": formats.quoted(directory)}
    when = {"OnCalendar": settings.etcd_backup_schedule, "Persistent": "yes"}
    return formats.timer("keelson-backup", "Back up etcd and the cluster's keys", when, job, unit)
