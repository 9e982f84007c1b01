"""systemd's units, and what their processes were started from."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from .. import commands, files, layout
from .part import Service

PROPERTIES = "--property=ActiveState,UnitFileState,LoadState,NRestarts,CanReload"
# From systemd's catalogue of messages.
RESTART_SCHEDULED = "5eb03494b6584870a536b337290809b3"
CRASH_SECONDS = 60
LAST_LINES, BURIED_LINES, LONGEST_LINE = 6, 4, 800
# By klog's level or by a word. A usage's lines are indented.
ERROR = re.compile(r"[EF]\d{4} |(?=\S).*(?i:error|fatal|panic|not defined|invalid|refus)")


@dataclass(frozen=True)
class Unit:
    exists: bool
    # Not even one that is masked or does not load.
    unknown: bool
    enabled: bool
    running: bool
    failed: bool
    restarts: int
    can_reload: bool


def units(names: Sequence[str]) -> dict[str, Unit]:
    blocks = commands.run(["systemctl", "show", PROPERTIES, *names]).split("\n\n") if names else []
    shown = [dict(line.split("=", 1) for line in block.splitlines()) for block in blocks]
    return {
        name: Unit(
            exists=found["LoadState"] == "loaded",
            unknown=found["LoadState"] == "not-found",
            enabled=found["UnitFileState"] == "enabled",
            running=found["ActiveState"] in ("active", "reloading"),
            failed=found["ActiveState"] == "failed",
            restarts=int(found.get("NRestarts") or 0),
            can_reload=found.get("CanReload") == "yes",
        )
        for name, found in zip(names, shown)
    }


def unit(name: str) -> Unit:
    return units([name])[name]


def control(*arguments: str) -> None:
    commands.run(["systemctl", *arguments], timeout=300)


def halt(names: Sequence[str]) -> None:
    """For good, and with no grace, since an API server whose etcd is gone would take a minute."""
    present = [name for name, found in units(names).items() if found.exists]
    if not present:
        return
    control("disable", "--no-reload", *present)
    control("stop", "--no-block", *present)
    for name in present:
        commands.attempt(["systemctl", "kill", "--signal=KILL", name])
    control("stop", *present)
    commands.attempt(["systemctl", "reset-failed", *present])


def is_behind(name: str) -> bool:
    """Whether the unit's files have changed since systemd read them."""
    return commands.run(["systemctl", "show", "--value", "--property=NeedDaemonReload", name]).strip() != "no"


def catch_up(names: Sequence[str]) -> None:
    """One reload for all units that were enabled without one."""
    asking = ["systemctl", "show", "--value", "--property=NeedDaemonReload,UnitFileState", *names]
    # Before version 255, systemd does not notice that it is behind, and goes on calling them disabled.
    if names and {"yes", "disabled"}.intersection(commands.run(asking).split()):
        control("daemon-reload")


def started_from(service: Service) -> dict[str, str]:
    """Each unit notes the digests of its watched files as it starts, whoever starts it."""
    note = Path(layout.STARTED, service.unit)
    lines = note.read_text().splitlines() if note.exists() else []
    return {line[66:]: line[:64] for line in lines}


def changed_since_start(service: Service) -> set[str]:
    now = {path: files.sha256(path) for path in service.watch if os.path.exists(path)}
    return {path for path, _ in started_from(service).items() ^ now.items()}


def is_stale(service: Service) -> bool:
    return bool(changed_since_start(service))


def keeps_crashing(name: str) -> bool:
    """Between two crashes a service can look healthy: a controller does, until it has become the leader."""
    journal = ["journalctl", f"UNIT={name}", f"MESSAGE_ID={RESTART_SCHEDULED}", f"--since=-{CRASH_SECONDS}s"]
    return len(commands.attempt([*journal, "--output=cat", "--quiet"]).stdout.splitlines()) > 1


def last_words(name: str, since: float) -> str:
    journal = ["journalctl", f"--unit={name}", f"--since=@{since:.6f}", "--lines=3000", "--output=cat", "--no-pager"]
    return gist(name, commands.attempt(journal).stdout)


def gist(name: str, journal: str) -> str:
    """The service's own last lines and how it ended. Before those, any errors that a usage or a stack has buried."""
    # What the previous process said as it stopped is beside the point, and so is a new try that has only just begun.
    tries = re.split(r"^.*: Scheduled restart job.*$", f"\n{journal}".split("\nStopped ", 1)[-1], flags=re.MULTILINE)
    ended = [each for each in tries if f"{name}: Failed with result" in each]
    lines = [_shortened(line) for line in (ended or tries)[-1].splitlines() if line.strip()]
    of_systemd = (f"{name}: ", f"Starting {name}", f"Started {name}", f"Failed to start {name}")
    own = [line for line in lines if not line.startswith(of_systemd)]
    buried = list(dict.fromkeys(filter(ERROR.match, own[:-LAST_LINES])))[-BURIED_LINES:]
    ending = [line for line in lines if line.startswith(f"{name}: ") and ": Consumed " not in line][-3:]
    return "\n".join([*buried, *own[-LAST_LINES:], *ending])


def _shortened(line: str) -> str:
    """Go puts the cause at the end."""
    half = LONGEST_LINE // 2
    return line if len(line) <= LONGEST_LINE else f"{line[:half]} ... {line[-half:]}"
