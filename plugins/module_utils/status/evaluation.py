"""From the hosts' readings to one report, and what in it needs attention. docs/status.md gives the format."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from typing import Any

from ..etcd.quorum import Quorum
from ..etcd.storage import WAL_BYTES
from ..kube.policies import WITHOUT_ENFORCER
from ..pki import rings
from ..record import SWAPPING, UNDOING
from .reading import Reading

FORMAT = 1
# Timers renew at two thirds of a certificate's life, and kubelets by nine tenths.
LAST_SHARE = 1 / 12
FULL_SHARE = 0.8
Report = dict[str, Any]
# A host that did not answer has the reason in place of a reading.
Readings = Mapping[str, "Reading | str"]


def report(readings: Readings, inventory: Mapping[str, str] | None = None, wants_offsite: bool = True) -> Report:
    """`inventory` has the node name of every host. Without it, the report is that of one host."""
    read = {name: each for name, each in readings.items() if isinstance(each, Reading)}
    records = [each.record for each in read.values() if each.record]
    cluster = max(records, key=lambda each: (each.get("generation", 0), each.get("revision", 0)), default={})
    serving = next((each for each in read.values() if each.nodes is not None), None)
    nodes = serving.nodes if serving else None
    known = {(read[name].node_name if name in read else "") or node for name, node in (inventory or {}).items()}
    # A server that the inventory has renamed still knows the name under which it was recorded.
    listed = {*(inventory or ()), *(each.name for each in read.values())}
    found: Report = {
        "format": FORMAT,
        "cluster": {name: cluster.get(name) for name in ("name", "id", "versions")},
        "hosts": {name: _host(each, nodes) for name, each in sorted(readings.items())},
        "nodes": nodes and {name: node["ready"] == "True" for name, node in sorted(nodes.items())},
        "etcd": _etcd([each.etcd for each in read.values() if each.etcd]),
        "certificates": [entry for name, each in sorted(read.items()) for entry in certificates(name, each)],
        "backups": _backups(list(read.values()), wants_offsite),
        "addons": serving and {name: {"available": n, "wanted": m} for name, (n, m) in (serving.addons or {}).items()},
        "strangers": sorted(set(nodes or ()) - known) if inventory else [],
        "held_by": next((each.held_by for each in read.values() if each.held_by), None),
        "newer": [],
        "adoption": _adoption(cluster, read),
    }
    found["attention"] = [
        *_of_hosts(found, read, cluster),
        *_of_etcd(found["etcd"]),
        *(
            f"{name} is recorded as a server, and the inventory lacks it. Put it back, or use remove_node."
            for name in (sorted(cluster.get("servers", {}).keys() - listed) if inventory else ())
        ),
        *_of_cluster(found, read, cluster),
        *_of_certificates(found["certificates"]),
    ]
    return found


def certificates(host: str, reading: Reading) -> Iterator[dict[str, Any]]:
    if not reading.certificates:
        return
    from ..pki import x509

    for path, blocks in sorted(reading.certificates.items()):
        parsed = x509.parse_certificates("".join(blocks).encode())
        entry: dict[str, Any] = {
            "host": host,
            "path": path,
            "begins": None,
            "ends": None,
            "days_left": None,
            "near_end": True,
            "is_ca": False,
        }
        if parsed:
            # Of a CA's file, the newest is the one that stays.
            start, end = (moment.timestamp() for moment in x509.validity(parsed[-1]))
            left = end - reading.time
            entry.update(ends=int(end), days_left=round(left / 86400, 4), near_end=left < (end - start) * LAST_SHARE)
            entry.update(begins=int(start), is_ca=x509.is_ca(parsed[-1]))
        yield entry


def span(seconds: float) -> str:
    unit, length = next(
        pair for pair in (("days", 86400), ("h", 3600), ("min", 60), ("s", 0)) if abs(seconds) >= 2 * pair[1]
    )
    return f"{int(seconds / (length or 1))} {unit}"


def _adoption(cluster: Mapping[str, Any], read: Mapping[str, Reading]) -> dict[str, Any] | None:
    left: dict[str, list[str]] = {}
    for name, reading in sorted(read.items()):
        for what in reading.inherited:
            left.setdefault(what, []).append(name)
    return {"state": cluster["adoption"], "left": dict(sorted(left.items()))} if cluster.get("adoption") else None


def _host(reading: Reading | str, nodes: Mapping[str, Mapping[str, str]] | None) -> dict[str, Any]:
    if isinstance(reading, str):
        return {"error": reading}
    services, node = reading.services, (nodes or {}).get(reading.node_name)
    return {
        "node": reading.node_name or None,
        "ready": node and node["ready"] == "True",
        "cordoned": node and bool(node["cordon"]),
        "versions": {
            unit.removesuffix(".service"): each["version"] for unit, each in services.items() if each["version"]
        },
        "stopped": [unit for unit, each in {**services, **reading.timers}.items() if not each["running"]],
        "unhealthy": [unit for unit, each in services.items() if each["running"] and not each["healthy"]],
        "crash_looping": [unit for unit, each in services.items() if each["crashing"]],
        "damaged_keys": reading.damaged_keys,
        "lost_records": reading.lost_records,
        "pending_restarts": [unit for unit, each in services.items() if each["stale"]],
        "failed_timers": [unit for unit, each in reading.timers.items() if each["failed"]],
    }


def _etcd(views: list[dict[str, Any]]) -> dict[str, Any] | None:
    """As the host sees it that reaches the most members."""
    view = max(views, key=lambda each: sum("error" not in member for member in each["members"].values()), default=None)
    if not view:
        return None
    answering = {name: each for name, each in view["members"].items() if "error" not in each}
    leader = next((name for name, each in answering.items() if each["member_id"] == each["leader"]), None)
    voters = sum(not member["is_learner"] for member in view["listed"]) or len(view["members"])
    following = sum(bool(each["leader"]) and not each["is_learner"] for each in answering.values())
    ours = set(view["urls"].values())
    strangers = [each["name"] or each["id"] for each in view["listed"] if ours.isdisjoint(each["client_urls"])]
    # The endpoints of an etcd that others run may be fewer than its members. One that has a leader has a quorum.
    external = view.get("external", False)
    return {
        "leader": leader,
        "voters": voters,
        "healthy": following,
        "quorum": following > 0 if external else leader is not None and Quorum(voters).is_met_by(following),
        "size": max((each["db_size"] for each in answering.values()), default=None),
        "quota": view["quota"],
        "alarms": sorted(
            {e.rpartition("alarm:")[2] for each in answering.values() for e in each["errors"] if "alarm:" in e}
        ),
        "silent": {name: each["error"] for name, each in view["members"].items() if "error" in each},
        "strangers": [] if external else strangers,
    }


def _backups(readings: list[Reading], wants_offsite: bool) -> dict[str, Any] | None:
    held = [(each.time, each.backups) for each in readings if each.backups]
    if not held:
        return None

    def age(name: str) -> int | None:
        return min((int(now - then) for now, backups in held if (then := backups[name])), default=None)

    # A host that has only just joined says nothing about the others' backups.
    judged = [pair for pair in held if pair[1]["newest"]] or held
    offsite, lasts = age("offsite"), max(backups["offsite_due"] or 0 for _, backups in held)
    return {
        "age_seconds": age("newest"),
        "offsite_age_seconds": offsite,
        "offsite_overdue": bool(wants_offsite and lasts and (offsite is None or offsite > lasts)),
        "drill_age_seconds": age("drilled"),
        "overdue": all(now > (backups["due"] or now) for now, backups in judged),
    }


def _of_hosts(found: Report, read: Mapping[str, Reading], cluster: Mapping[str, Any]) -> Iterator[str]:
    for name, host in found["hosts"].items():
        if name not in read:
            yield f"{name} could not be read: {host['error']}"
            continue
        own = read[name].record
        if not own or own["id"] != cluster["id"]:
            yield from [] if host["lost_records"] and not own else [f"{name} is not in the cluster. Run cluster.yml."]
        elif own.get("generation", 0) < cluster.get("generation", 0):
            yield f"{name} has missed a restore. Run cluster.yml."
        elif host["node"] and found["nodes"] is not None and host["node"] not in found["nodes"]:
            yield f"{name} has no Node. Run cluster.yml."
        if {"etcd.service", "kube-apiserver.service"} & read[name].services.keys() and not (
            read[name].etcd or host["lost_records"]
        ):
            yield f"{name} renews no certificates yet, and tells nothing of etcd or backups. Run cluster.yml."
        for field, words in (
            ("stopped", "stopped"),
            ("unhealthy", "running but not healthy"),
            ("crash_looping", "crashing again and again"),
            ("damaged_keys", "damaged, so run cluster.yml"),
            ("lost_records", "records are missing or damaged, so run cluster.yml"),
            ("pending_restarts", "to be restarted by cluster.yml"),
            ("failed_timers", "failed in its last run"),
        ):
            if host[field]:
                yield f"{name}: {words}: {', '.join(host[field])}."
        if (free := read[name].free_bytes) is not None and free < WAL_BYTES:
            yield f"{name}: etcd's disk is full, with {free >> 20} MiB left. Make room on it."
        yield from (f"{name}: {what} is not finished." for what in read[name].unfinished)


def _of_etcd(etcd: Mapping[str, Any] | None) -> Iterator[str]:
    if not etcd:
        return
    yield from (f"The etcd member {name} does not answer: {error}" for name, error in etcd["silent"].items())
    yield from (f"etcd has the member {name}, which the inventory lacks." for name in etcd["strangers"])
    yield from (f"etcd has the alarm {alarm}." for alarm in etcd["alarms"])
    if not etcd["quorum"]:
        yield f"etcd has no quorum: {etcd['healthy']} of {etcd['voters']} members follow a leader."
    if (etcd["size"] or 0) > FULL_SHARE * etcd["quota"]:
        yield f"etcd's database takes {100 * etcd['size'] // etcd['quota']}% of its quota. Run etcd_defrag."


def _of_cluster(found: Report, read: Mapping[str, Reading], cluster: Mapping[str, Any]) -> Iterator[str]:
    if step := {SWAPPING: "swap", UNDOING: "undo"}.get(cluster.get("adoption", "")):
        yield f"An adoption is not finished. Run adopt with adopt_step={step} again."
    if found["nodes"] is None and any("kube-apiserver.service" in each.services for each in read.values()):
        yield "No API server that was asked is ready, so nodes and add-ons are unknown."
    yield from (f"The Node {name} is not Ready." for name, ready in (found["nodes"] or {}).items() if not ready)
    yield from (f"The Node {name} is not in the inventory." for name in found["strangers"])
    for name, pods in (found["addons"] or {}).items():
        if pods["available"] < pods["wanted"]:
            yield f"{name} has {pods['available']} of {pods['wanted']} pods available."
    for name in next((each.missing for each in read.values() if each.nodes is not None), ()):
        yield f"{name} is missing. Run cluster.yml, which makes it again or says how to remove the rest."
    unenforced = next((each.unenforced for each in read.values() if each.unenforced), None)
    if unenforced and cluster.get("fixed", {}).get("kube_network_plugin") in WITHOUT_ENFORCER:
        yield (
            f"Nothing enforces the cluster's NetworkPolicies, such as {unenforced[0]}. "
            "Set kube_network_policy to true and run cluster.yml, or delete them."
        )
    if found["backups"]:
        yield from _of_backups(found["backups"], [each.backups for each in read.values() if each.backups])
    rotating = (cluster.get("rotation") or {}).get("old", ())
    for ring in sorted({*rotating, *(ring for each in read.values() for ring in each.doubled)}):
        yield f"An old {ring} key is still accepted. Run {rings.PLAYBOOKS[ring]}."


def _of_backups(backups: Mapping[str, Any], held: list[dict[str, float | None]]) -> Iterator[str]:
    age, offsite = backups["age_seconds"], backups["offsite_age_seconds"]
    if backups["overdue"] and age is None:
        yield "There is no backup, although one is overdue. See `journalctl -u keelson-backup`."
    elif backups["overdue"]:
        yield f"The last backup is {span(age)} old, which is stale by its schedule. See `journalctl -u keelson-backup`."
    if not backups["offsite_overdue"]:
        return
    has_store, is_scheduled = (any(each.get(name) for each in held) for name in ("has_store", "due"))
    remedy = "Run etcd_backup" + ("." if has_store else ", or set a remote etcd_backup_store.")
    if offsite is not None:
        state = f"The last backup off the hosts is {span(offsite)} old."
    elif age is not None:
        state = "Backups exist only on the hosts."
    elif is_scheduled and not backups["overdue"]:
        state = "The first backup is still to come: a host makes it two minutes after it is set up"
        state += ", and sends it to the store." if has_store else ", but keeps it to itself."
        remedy = "To have it now, run etcd_backup." if has_store else remedy
    else:
        state = "No backup has been made yet."
    yield f"{state} {remedy} If you want no copy off the hosts, set etcd_backup_offsite to false."


def _of_certificates(entries: list[dict[str, Any]]) -> Iterator[str]:
    near: dict[tuple[str, str], list[str]] = {}
    for entry in (entry for entry in entries if entry["near_end"]):
        days, remedy = entry["days_left"], "rotate_ca" if entry["is_ca"] else "cluster.yml"
        state = "missing or unreadable" if days is None else "expired" if days <= 0 else "near its end"
        near.setdefault((entry["host"], f"{state}, so run {remedy}"), []).append(short_name(entry["path"]))
    yield from (f"{host}: a certificate is {state}: {', '.join(names)}." for (host, state), names in near.items())


def short_name(path: str) -> str:
    folder = "etcd/" if "/etcd/" in path else ""
    return folder + os.path.basename(path).removesuffix(".crt").removesuffix("-current.pem")
