"""Where a restore looks for backups, which one it takes, and which etcd host opens it."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from ....module_utils.backup import labels, stores
from ....module_utils.backup.config import Binaries
from ....module_utils.backup.labels import Label
from ....module_utils.errors import Failure
from ....module_utils.host.part import Part
from ....module_utils.record import ClusterRecord
from ...cluster.spec import Cluster, Host
from ...components import work
from ...phases import steps
from ...phases.plan import Plan
from ...problems import Problems, listed
from ...settings import kinds
from .safety import Request, is_over_a_working_cluster, keys_are_lost

# By host, the result of the step restore_search, if it was taken there.
Seen = Mapping[str, Mapping[str, Any]]
LARGEST_IDENTITY = 1 << 20
LATEST = "latest"
MOST_LISTED = 30


@dataclass(frozen=True)
class Source:
    # As the operator is told, and may name it.
    words: str
    seed: Host
    label: Label | None = None
    # At most one of these: a file on the controller, a host that holds it, or the remote store.
    upload: str = ""
    holder: Host | None = None
    is_remote: bool = False


def searches(cluster: Cluster, request: Request) -> dict[str, Any]:
    """Only on the servers where there can be something to find."""
    if request.resumed:
        return {}
    seed = _usual_seed(cluster)
    orders = {
        host.name: {
            "directory": "" if host.seen.lacks_backup_directory else host.settings.etcd_backup_directory,
            "member": member(cluster, host, request.known) if host.part("etcd").running else None,
            "remote": _remote(cluster, request, host) if host is seed and cluster.settings.remote_store else None,
            "tools": _tools(cluster, host, rclone=True),
        }
        for host in cluster.hosts
        if host.is_server and host.in_reach
    }
    return {name: order for name, order in orders.items() if order["directory"] or order["member"] or order["remote"]}


def member(cluster: Cluster, host: Host, record: ClusterRecord | None) -> dict[str, str]:
    return {"program": Binaries.installed((record or cluster.record).versions).etcdctl, "url": host.client_url}


def offered(cluster: Cluster, request: Request, seen: Seen) -> list[Source]:
    """Of equal backups the store's comes first."""
    seed, settings = _usual_seed(cluster), cluster.settings
    if settings.remote_store:
        remote = stores.Remote("", "", settings.remote_store, request.name)
        stored = [Label(**label) for label in seen[seed.name]["stored"]]
        sources = [Source(f"{remote}/{label.file}", seed, label, is_remote=True) for label in stored]
    else:
        store = Path(settings.etcd_backup_store)
        sources = [
            Source(str(store / label.file), seed, label, upload=str(store / label.file))
            for label in stores.Directory(store).labels()
        ]
    for host in (host for host in cluster.hosts if host.name in seen):
        for label in (Label(**label) for label in seen[host.name]["held"]):
            words = f"{host.name}:{host.settings.etcd_backup_directory}/{label.file}"
            sources.append(Source(words, host if host.is_etcd else seed, label, holder=host))
    return sources


def choose(cluster: Cluster, request: Request, seen: Seen, problems: Problems) -> Source:
    if not request.member:
        return _backup(cluster, request, seen, problems)
    survivor = Source(f"the data of {request.member}", next(h for h in cluster.etcd if h.name == request.member))
    if not keys_are_lost(cluster):
        return survivor
    keys = _backup(cluster, request, seen, problems)
    return replace(keys, words=f"{survivor.words} with the keys of {keys.words}", seed=survivor.seed)


def _backup(cluster: Cluster, request: Request, seen: Seen, problems: Problems) -> Source:
    seed, sources = _usual_seed(cluster), offered(cluster, request, seen)
    is_named = request.file and (request.file.lower() != LATEST or os.path.isfile(request.file))
    if cluster.settings.remote_store and (error := seen[seed.name]["store_error"]):
        if not is_named:
            raise Failure(
                f"Nothing was changed, because the store cannot be read, and may hold the newest backup. {error} "
                "Mend that, or name a backup with -e etcd_backup=FILE."
            )
        problems.warn(f"The store cannot be read. {error}")
    if is_named:
        return _named(request.file, sources, seed)
    servers = [host.name for host in cluster.hosts if host.is_server and host.in_reach]
    where = f"{cluster.settings.etcd_backup_store} or on {listed(servers)}"
    way_on = _way_to_another(request, sources)
    try:
        newest = labels.newest((each.label for each in sources if each.label), where, **_identity(request))
    except Failure as error:
        raise Failure(f"{error}\n{way_on}".strip()) from None
    if not request.file and is_over_a_working_cluster(cluster, request):
        ours = {
            each.label.file: each.label for each in sources if each.label and each.label.cluster_id == newest.cluster_id
        }
        ranked = sorted(ours.values(), key=lambda label: label.rank, reverse=True)[:MOST_LISTED]
        raise Failure(
            "Nothing was changed, because the cluster works, and its newest backup may hold what you want undone. "
            f"Pass -e etcd_backup={LATEST} for {newest.file}, or -e etcd_backup=NAME with one of these:\n"
            + "\n".join(f"- {label.file} ({label.kind})" for label in ranked)
            + (way_on and f"\n{way_on}")
        )
    if way_on:
        problems.warn(way_on)
    return next(source for source in sources if source.label == newest)


def _way_to_another(request: Request, sources: list[Source]) -> str:
    """If the backups of another cluster end before those of this one begin, this one may have taken its place."""
    known, found = request.known, [(each.label, each.words) for each in sources if each.label]
    ours = [label.created for label, _words in found if known and label.cluster_id == known.id]
    others = [pair for pair in found if known and pair[0].cluster_id != known.id]
    label, words = max(
        others, key=lambda pair: (pair[0].cluster_name == request.name, pair[0].created), default=(None, "")
    )
    if not (known and label) or any(created < label.created for created in ours):
        return ""
    way = labels.way_to_another(known.name, label.cluster_name, words)
    return f"There is also a backup of an earlier cluster, {label.cluster_name} (ID {label.cluster_id}). {way}"


def opening(cluster: Cluster, request: Request, source: Source, problems: Problems) -> Plan:
    seed, holder, plan = source.seed, source.holder, Plan(problems)
    path = f"{holder.settings.etcd_backup_directory}/{source.label.file}" if holder and source.label else ""
    if holder and holder is not seed:
        plan[steps.RESTORE_COLLECT] = {holder.name: {"path": path, "receiver": seed.seen.transport_key}}
    if donor := _donor(cluster, request.known):
        receivers = {seed.name: {"names": sorted(donor.seen.keys), "transport_key": seed.seen.transport_key}}
        plan[steps.RESTORE_LEND] = {donor.name: {"make": False, "receivers": receivers}}
    identity = _read_identity(cluster.settings.etcd_backup_identity) if source.upload or source.label else b""
    survivor = None
    if request.member and request.known:
        programs = asdict(Binaries.installed(request.known.versions))
        survivor = {"programs": programs, "data_dir": seed.settings.etcd_data_dir}
    plan[steps.RESTORE_OPEN] = {
        seed.name: {
            **_identity(request),
            "source": source.words,
            "present": request.known.name if request.known else "",
            "label": asdict(source.label) if source.label else None,
            "upload": source.upload,
            "path": path,
            "in_pieces": bool(plan[steps.RESTORE_COLLECT]),
            "remote": _remote(cluster, request, seed) if source.is_remote else None,
            "survivor": survivor,
            "identity": work.seal(seed, identity) if identity else "",
            "tools": _tools(cluster, seed, age=bool(identity), rclone=source.is_remote),
        }
    }
    return plan


def _usual_seed(cluster: Cluster) -> Host:
    return max((host for host in cluster.etcd if host.in_reach), key=lambda host: host.is_control_plane)


def _identity(request: Request) -> dict[str, str | None]:
    """The ID decides where it is known, as a cluster can be renamed."""
    known = request.known
    return {"name": None if known else request.name, "cluster_id": known.id if known else None}


def _named(file: str, sources: list[Source], seed: Host) -> Source:
    path = kinds.local_path.parse(file)
    if os.path.isfile(path):
        return next((source for source in sources if source.upload == path), Source(path, seed, upload=path))
    for source in sources:
        if source.label and file in (source.words, source.label.file):
            return source
    raise Failure(
        f"Nothing was changed, because etcd_backup is {file}: there is no file {path} on this machine, "
        "and no complete backup of that name in the store or on the hosts."
    )


def _donor(cluster: Cluster, known: ClusterRecord | None) -> Host | None:
    """The server whose keys count as the present ones. Those of a cluster that never formed do not."""
    held = [host.seen.keys for host in cluster.hosts if host.is_server and host.in_reach]
    ranks = {
        host.name: (host.is_control_plane, record.generation, len(host.seen.keys), held.count(host.seen.keys))
        for host in cluster.hosts
        if host.is_server and host.in_reach and host.seen.keys and (record := host.seen.record)
        if known and record.id == known.id
    }
    return max((host for host in cluster.hosts if host.name in ranks), key=lambda h: ranks[h.name], default=None)


def _read_identity(path: str | None) -> bytes:
    if not path:
        return b""
    if not os.path.isfile(path) or os.path.getsize(path) > LARGEST_IDENTITY:
        raise Failure(f"Nothing was changed, because etcd_backup_identity is {path}, which is no file with a key.")
    return Path(path).read_bytes()


def _remote(cluster: Cluster, request: Request, host: Host) -> dict[str, str]:
    return {
        "rclone": cluster.binary("rclone", "rclone"),
        "config": work.seal(host, (cluster.settings.etcd_backup_rclone_config or "").encode()),
        "store": cluster.settings.remote_store,
        "name": request.name,
    }


def _tools(cluster: Cluster, host: Host, age: bool = False, rclone: bool = False) -> dict[str, Any]:
    downloads = [cluster.download("rclone", host)] if rclone and cluster.settings.remote_store else []
    part = Part("restore", packages=["age"] if age else [], downloads=downloads)
    return work.staging_of(host, [part])
