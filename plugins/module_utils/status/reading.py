"""What a host can tell of its own state and the cluster's. Reads only, and waits for no playbook."""

from __future__ import annotations

import os
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from .. import commands, files, layout, record
from ..backup import config as backup_config
from ..backup import note, stores
from ..errors import Failure
from ..etcd.ctl import Etcdctl, external_credentials
from ..host import drift, lock, observer, systemd, unit_files
from ..host.part import SALVAGED, Part, all_recorded
from ..kube import inheritance, nodes, policies
from ..kube.api import Api
from ..pki import kubeconfig, pem, rings
from . import config, workloads


@dataclass(frozen=True)
class Reading:
    # By the host's clock, as are all times here.
    time: float
    record: dict[str, Any] | None = None
    # As the inventory had it, of a server.
    name: str = ""
    node_name: str = ""
    # By unit: running, healthy, stale, crashing, and the version of its program.
    services: dict[str, dict[str, Any]] = field(default_factory=dict)
    # By unit: running, and whether the last run failed.
    timers: dict[str, dict[str, bool]] = field(default_factory=dict)
    # By path, in PEM.
    certificates: dict[str, list[str]] = field(default_factory=dict)
    # The rings that hold more than one key.
    doubled: list[str] = field(default_factory=list)
    damaged_keys: list[str] = field(default_factory=list)
    # A path that is relative begins in the directory of the records.
    lost_records: list[str] = field(default_factory=list)
    # In etcd's data directory, of a member.
    free_bytes: int | None = None
    # What has begun here and not ended, in words.
    unfinished: list[str] = field(default_factory=list)
    held_by: str = ""
    # That run's lock.Process.
    holder: dict[str, Any] | None = None
    # Of a server: quota, and by host each member's status or error.
    etcd: dict[str, Any] | None = None
    # Of a control-plane host: the times of its newest backup and drill, and by when the next backup is due. Then the
    # time of the newest that has left the hosts, the seconds for which that will do, and whether its store is remote.
    backups: dict[str, float | None] | None = None
    # If an API server is ready here.
    nodes: dict[str, dict[str, str]] | None = None
    # For each workload of an add-on or in kube-system, how many pods are available and how many are wanted.
    addons: dict[str, list[int]] | None = None
    # The workloads that a run has applied, and that are gone.
    missing: list[str] = field(default_factory=list)
    # The first few NetworkPolicies, if our enforcer is not there.
    unenforced: list[str] = field(default_factory=list)
    # In an adopted cluster, what is still as it was found.
    inherited: list[str] = field(default_factory=list)


def read(asks_others: bool = True) -> Reading:
    parts, cluster, held = all_recorded(), record.read_stored(layout.CLUSTER_RECORD), lock.current()
    timers = config.load() if record.read_stored(config.PATH) else None
    units = {part.service.unit: part for part in parts.values() if part.service}
    with ThreadPoolExecutor(8) as pool:
        etcd = pool.submit(_etcd, timers) if timers and asks_others else None
        daemons = [unit for unit in units if unit.endswith(".service")]
        services = dict(zip(daemons, pool.map(_service, (units[unit] for unit in daemons))))
    serves = asks_others and services.get("kube-apiserver.service", {}).get("healthy")
    api = Api(parts["kube-apiserver"].facts["url"]) if serves else None
    begun = {"a restore": layout.RESTORE_RECORD, "a maintenance": layout.MAINTENANCE_RECORD}
    ours = cluster or record.has_lost_its_record(parts)
    sound, damaged = rings.judged() if ours else (rings.read(), [])
    data_dir = parts["etcd"].facts.get("data_dir") if "etcd" in parts else None
    return Reading(
        time=time.time(),
        record=cluster,
        name=timers.name if timers else "",
        node_name=parts["kubelet"].facts.get("node_name", "") if "kubelet" in parts else "",
        services=services,
        timers={unit: _timer(unit) for unit in units if unit.endswith(".timer")},
        certificates=_certificates(list(parts.values())),
        doubled=[ring for ring, keys in rings.public(sound).items() if len(keys) > 1],
        damaged_keys=damaged,
        lost_records=_lost_records(parts, bool(cluster)),
        free_bytes=files.free_space(data_dir) if data_dir else None,
        unfinished=[what for what, path in begun.items() if record.read_stored(path)],
        held_by=str(held or ""),
        holder=asdict(held.process) if held else None,
        etcd=etcd.result() if etcd else None,
        backups=_backups(timers, cluster) if timers and cluster and os.path.exists(backup_config.PATH) else None,
        inherited=_inherited(parts, api) if cluster and cluster.get("adoption") else [],
        **(_through_the_api(api) if api else {}),
    )


def _inherited(parts: dict[str, Part], api: Api | None) -> list[str]:
    found = {"containerd": "kubelet" in parts and "containerd" not in parts}
    if flags := unit_files.flags(unit_files.own("kube-apiserver.service")):
        found["encryption"] = flags["encryption-provider-config"] != layout.ENCRYPTION_CONFIG
        found["audit"] = "audit-policy-file" not in flags
        found["hardening"] = flags.get("anonymous-auth") == "true" or flags.get("profiling", "").lower() != "false"
    with suppress(Failure):
        for name in inheritance.read(api) if api else ():
            found["encryption" if name == inheritance.SECRETS else name.replace("_", "-")] = True
    return [name for name, is_left in found.items() if is_left]


def _lost_records(parts: dict[str, Part], has_record: bool) -> list[str]:
    lost = [name for name, part in parts.items() if SALVAGED in part.facts]
    # It has no unit that would tell of it, and the timer renews root's certificates by it.
    lost += ["pki"] if "command" in parts and "pki" not in parts else []
    own = [] if has_record or not record.has_lost_its_record(parts) else [os.path.basename(layout.CLUSTER_RECORD)]
    own += [config.PATH] if os.path.exists(config.PATH) and not record.read_stored(config.PATH) else []
    return [*own, *(f"parts/{name}.json" for name in lost)]


def _service(part: Part) -> dict[str, Any]:
    assert part.service
    unit = systemd.unit(part.service.unit)
    state, crashing = drift.service_state(part, unit), unit.restarts > 1 and systemd.keeps_crashing(part.service.unit)
    version = next((os.path.basename(download.directory) for download in part.downloads), "")
    return {
        "running": state.running,
        "healthy": state.healthy,
        "stale": state.stale,
        "crashing": crashing,
        "version": version,
    }


def _timer(unit: str) -> dict[str, bool]:
    result = commands.run(["systemctl", "show", "--value", "--property=Result", unit.replace(".timer", ".service")])
    return {"running": systemd.unit(unit).running, "failed": result.strip() != "success"}


def _certificates(parts: list[Part]) -> dict[str, list[str]]:
    found = {path: [text] for path, text in observer.kubelet_certificates().items()}
    own = [*(request["path"] for part in parts for request in part.certificates), *external_credentials()[:2]]
    for path in filter(os.path.exists, (layout.CA, layout.ETCD_CA, layout.FRONT_PROXY_CA, *own)):
        content = Path(path).read_bytes()
        embedded = kubeconfig.parse(content)
        found[path] = pem.blocks(
            (embedded.certificate if embedded else content).decode(errors="replace"), pem.CERTIFICATE
        )
    return {**{path: [] for path in own}, **found}


def _etcd(timers: config.Config) -> dict[str, Any]:
    def status(ctl: Etcdctl) -> dict[str, Any]:
        try:
            return asdict(ctl.status())
        except Failure as error:
            return {"error": str(error).rpartition(": ")[2].rstrip(")")}

    ctl, listed = timers.etcd(), []
    with ThreadPoolExecutor(len(timers.members)) as pool:
        members = dict(zip(timers.members, pool.map(status, map(ctl.at, timers.members.values()))))
    if answering := [timers.members[name] for name, each in members.items() if each.get("leader")]:
        with suppress(Failure):
            listed = [asdict(member) for member in ctl.at(*answering).members()]
    view = {"quota": timers.etcd_quota, "urls": timers.members, "members": members, "listed": listed}
    return {**view, "external": True} if external_credentials() else view


def _backups(timers: config.Config, cluster: dict[str, Any]) -> dict[str, float | None]:
    settings = backup_config.load()
    labels = [each for each in stores.Directory(Path(settings.directory)).labels() if each.cluster_id == cluster["id"]]
    newest = max((label.created.timestamp() for label in labels), default=None)
    # Before the first backup, the wait counts from when the timer was set up.
    since = newest or (os.path.getmtime(f"{layout.UNITS}/keelson-backup.timer") if timers.backup_due else 0)
    return {
        "newest": newest,
        "drilled": (record.read_stored(Path(settings.record).with_name(layout.DRILL_RECORD)) or {}).get("time"),
        "due": since + timers.backup_due if timers.backup_due else None,
        "offsite": note.offsite(),
        "offsite_due": timers.offsite_due,
        "has_store": bool(settings.store),
    }


def _through_the_api(api: Api) -> dict[str, Any]:
    with suppress(Failure):
        found = policies.read(api)
        return {"nodes": nodes.ranges(api), **workloads.read(api), "unenforced": [] if found.enforced else found.names}
    return {}
