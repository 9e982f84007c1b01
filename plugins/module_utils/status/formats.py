"""A report as one screen, and a host's reading as metrics."""

from __future__ import annotations

import json
import textwrap
from collections.abc import Iterator
from typing import Any

from ..record import COMMITTED
from .evaluation import Report, certificates, short_name, span
from .reading import Reading

WIDTH = 118
MOST_NAMED = 8


def lines(report: Report) -> list[str]:
    etcd, backups, addons = report["etcd"], report["backups"], report["addons"]
    rows = {
        "etcd": etcd and _etcd(etcd),
        "Certificates": _certificates(report["certificates"]),
        "Backups": backups and _backups(backups),
        "Add-ons": addons
        and ", ".join(f"{n.partition('/')[2]} {p['available']}/{p['wanted']}" for n, p in addons.items()),
        "Adoption": report["adoption"] and _adoption(report["adoption"]),
        "On offer": ", ".join(report["newer"]),
        "Locked by": report["held_by"],
    }
    attention = [f"- {sentence}" for sentence in report["attention"]]
    return [
        f"Cluster {report['cluster']['name'] or 'unknown'}",
        *(line for title, text in (*_hosts(report), *rows.items()) if text for line in _row(title, text)),
        *(["Needs attention:", *attention] if attention else ["Nothing needs attention."]),
    ]


def metrics(reading: Reading) -> str:
    """In the text format of Prometheus."""
    backups = reading.backups or {}
    families: dict[tuple[str, str], dict[str, Any]] = {
        ("certificate_start_timestamp_seconds", "When a certificate begins."): {},
        ("certificate_end_timestamp_seconds", "When a certificate ends; 0 if it is unreadable."): {},
        ("backup_timestamp_seconds", "When the newest backup here was made."): {"": backups.get("newest")},
        ("backup_due_timestamp_seconds", "When a newer backup is overdue."): {"": backups.get("due")},
        ("drill_timestamp_seconds", "When a drill last passed here."): {"": backups.get("drilled")},
        ("timer_failed", "1 if a timer is stopped or its last run has failed."): {
            _label("timer", unit): int(each["failed"] or not each["running"]) for unit, each in reading.timers.items()
        },
        ("metrics_timestamp_seconds", "When these metrics were written."): {"": reading.time},
    }
    starts, ends, *_ = families.values()
    for entry in certificates("", reading):
        label = _label("path", entry["path"])
        starts[label], ends[label] = entry["begins"] or 0, entry["ends"] or 0
    return "".join(
        f"# HELP keelson_{name} {meaning}\n# TYPE keelson_{name} gauge\n" + "".join(samples)
        for (name, meaning), values in families.items()
        if (
            samples := [f"keelson_{name}{label} {int(value)}\n" for label, value in values.items() if value is not None]
        )
    )


def _label(name: str, value: str) -> str:
    return f"{{{name}={json.dumps(value)}}}"


def _row(title: str, text: str) -> list[str]:
    return textwrap.wrap(
        text, WIDTH, initial_indent=f"  {title:13} ", subsequent_indent=" " * 16, break_on_hyphens=False
    )


def _hosts(report: Report) -> Iterator[tuple[str, str]]:
    """Hosts in the same state share a line."""
    alike: dict[str, list[str]] = {}
    for name, host in report["hosts"].items():
        shown = {
            part: host["versions"][part]
            for part in ("kube-apiserver", "kubelet", "etcd", "containerd")
            if part in host.get("versions", ())
        }
        state = {True: "Ready", False: "not Ready", None: "not read" if "error" in host else ""}[host.get("ready")]
        words = [
            state,
            "cordoned" if host.get("cordoned") else "",
            *(f"{part} {version}" for part, version in shown.items()),
        ]
        alike.setdefault(", ".join(filter(None, words)) or "nothing installed", []).append(name)
    for number, (state, names) in enumerate(alike.items()):
        rest = f" and {len(names) - MOST_NAMED} more" if len(names) > MOST_NAMED else ""
        yield "" if number else "Hosts", f"{', '.join(names[:MOST_NAMED])}{rest}: {state}"


def _adoption(adoption: dict[str, Any]) -> str:
    hosts = adoption["left"].get("containerd", [])
    named = ", ".join(hosts) if len(hosts) <= MOST_NAMED else f"{len(hosts)} hosts"
    left = ", ".join(f"{what} (on {named})" if what == "containerd" else what for what in adoption["left"])
    state = "" if adoption["state"] == COMMITTED else f"{adoption['state']}, and not committed"
    return "; ".join(filter(None, (state, left and f"still as it was found: {left}")))


def _etcd(etcd: dict[str, Any]) -> str:
    size = "size unknown" if etcd["size"] is None else f"{etcd['size'] >> 20} of {etcd['quota'] >> 20} MiB"
    return (
        f"leader {etcd['leader'] or 'none'}, {etcd['healthy']} of {etcd['voters']} members, "
        f"{'quorum' if etcd['quorum'] else 'no quorum'}, {size}, alarms: {', '.join(etcd['alarms']) or 'none'}"
    )


def _certificates(entries: list[dict[str, Any]]) -> str:
    """For each name, the host on which it ends first."""
    days: dict[str, float] = {}
    for entry in sorted((each for each in entries if each["ends"]), key=lambda each: each["days_left"]):
        days.setdefault(short_name(entry["path"]), entry["days_left"])
    alike: dict[str, list[str]] = {}
    for name, left in days.items():
        alike.setdefault(f"{span(left * 86400)} left" if left > 0 else "expired", []).append(name)
    return "; ".join(f"{left}: {', '.join(sorted(names))}" for left, names in alike.items())


def _backups(backups: dict[str, Any]) -> str:
    if backups["age_seconds"] is None and backups["offsite_age_seconds"] is None:
        return "none yet"
    last, offsite, drill = (_ago(backups[f"{name}age_seconds"]) for name in ("", "offsite_", "drill_"))
    told = [
        f"last {last}" if last else "none on the hosts",
        f"last off the hosts {offsite}" if offsite else "none off the hosts",
    ]
    return ", ".join([*told, f"last drill {drill}" if drill else "no drill"])


def _ago(seconds: int | None) -> str:
    return "" if seconds is None else f"{span(seconds)} ago"
