"""The `keelson` command, and the timers that look after a server with it."""

from __future__ import annotations

import functools
from dataclasses import replace

from ...module_utils import layout
from ...module_utils.host.part import OUTPUT, File, Part
from ...module_utils.status.config import PATH, Config
from ..cluster.spec import Cluster, Host
from ..settings import schedule
from . import backup, formats, vip, zipapp

SANDBOX = {"NoNewPrivileges": "yes", "ProtectHome": "yes", "ProtectSystem": "true", "PrivateTmp": "yes"}
# A timer gets this many chances in a certificate's life, or more.
CHANCES = 20
HOUR, MINUTE = 3600, 60


def parts(cluster: Cluster, host: Host) -> list[Part]:
    if not host.is_server:
        return []
    settings = host.settings
    often = settings.kube_certificate_lifetime // CHANCES
    renews, directory = settings.auto_renew_certificates, settings.kube_metrics_textfile_directory
    approves = host.is_control_plane and (renews or settings.kube_bootstrap_token)
    command = [_command(), formats.file(PATH, _config(cluster, host).dumps())]
    output = f"{directory}/keelson.prom"
    timers = {
        "renewal": renews and _timer("renew", "Renew the certificates that are due", min(often, HOUR)),
        "approval": approves and _timer("approve", "Approve the kubelets' certificates", min(often, MINUTE)),
        "metrics": directory and _timer("metrics", "Write metrics for node-exporter", MINUTE, f"--output={output}"),
    }
    found = [Part("command", files=command), *backup.parts(cluster, host)]
    for name, timer in timers.items():
        if timer:
            found.append(replace(timer, name=name, facts={OUTPUT: output} if name == "metrics" else {}))
        elif host.part(name).digest:
            # Empty, so that its timer is taken away.
            found.append(Part(name))
    return [*found, *vip.parts(cluster, host)]


@functools.cache
def _command() -> File:
    return formats.file(layout.COMMAND, zipapp.build(), 0o755)


def _config(cluster: Cluster, host: Host) -> Config:
    when = host.settings.etcd_backup_schedule
    external = {url.removeprefix("https://"): url for url in host.settings.etcd_external_endpoints}
    return Config(
        name=host.name,
        etcdctl=cluster.binary("etcd", "etcdctl"),
        members=external or {member.name: member.client_url for member in cluster.etcd},
        api_servers={server.name: server.api_url for server in cluster.control_plane},
        etcd_quota=host.settings.etcd_quota_backend_bytes,
        backup_due=0 if when == schedule.NEVER else 2 * schedule.longest_gap(when),
        offsite_due=backup.offsite_due(host.settings) if host.settings.etcd_backup_offsite else 0,
    )


def _timer(verb: str, description: str, period: int, *arguments: str) -> Part:
    job: formats.Section = {
        "ExecStart": formats.command(layout.COMMAND, verb, *arguments),
        "TimeoutStartSec": "1h",
        # What it says is logged, and that it starts and ends is not.
        "SyslogLevel": "notice",
        "LogLevelMax": "notice",
        **SANDBOX,
    }
    when = {"OnActiveSec": str(min(period, MINUTE)), "OnUnitInactiveSec": str(period)}
    service, files = formats.timer(f"keelson-{verb}", description, when, job)
    return Part(verb, files=files, service=service)
