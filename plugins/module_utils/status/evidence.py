"""What a host adds to the status report. Each piece is read by itself, so one that fails costs no other."""

from __future__ import annotations

import json
import platform
import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

from .. import commands, layout
from ..addons import masking
from ..apply.objects import Object, dig
from ..host import history
from ..host.part import DAEMONS, recorded
from ..kube.api import Api
from . import redaction

LINES, LONGEST_LINE, MOST_OBJECTS, SECONDS = 1000, 4000, 5000, 20
# Their messages hold what a pod has printed, or its command.
OF_A_PODS_OWN = ("Unhealthy", "ProbeWarning", "FailedPostStartHook", "FailedPreStopHook")
STATES = "Id,LoadState,UnitFileState,ActiveState,SubState,Result,NRestarts,ExecMainStatus,StateChangeTimestamp"


def gather() -> dict[str, dict[str, str]]:
    """The texts of `host` and `cluster`, by the name of their file."""
    ours = [*DAEMONS.values(), *(path.name for path in Path(layout.UNITS).glob("keelson-*") if path.is_file())]
    units = sorted({unit for unit in ours if Path(layout.UNITS, unit).exists()})
    journal = ("journalctl", "--no-pager", "--no-hostname", "--all", "--output=short-iso")
    services = [unit for unit in units if unit.endswith(".service")]
    own: dict[str, Callable[[], str]] = {
        "versions.txt": _versions,
        "system.txt": partial(
            _outputs, "uptime", "free -m", "df -hl -x overlay -x tmpfs", "ip -brief address", "ip route"
        ),
        "runs.json": lambda: json.dumps([vars(run) for run in history.load()[-20:]], indent=1),
        "units.txt": lambda: _output("systemctl", "show", f"--property={STATES}", *DAEMONS.values(), *units),
        "journals/kernel.log": partial(_output, *journal, "--dmesg", "--priority=warning", "--lines=200"),
        **{f"units/{unit}": partial(_output, "systemctl", "cat", unit) for unit in units},
        **{f"journals/{unit}.log": partial(_output, *journal, f"--lines={LINES}", "-u", unit) for unit in services},
    }
    shared: dict[str, Callable[[], str]] = {}
    if Path(layout.UNITS, DAEMONS["kube-apiserver"]).exists():
        shared = {f"{kind}.json": partial(_listed, kind, brief) for kind, brief in BRIEFS.items()}
    with ThreadPoolExecutor(4) as pool:
        read = dict(zip([*own, *shared], pool.map(_attempt, [*own.values(), *shared.values()])))
    given = [each for name in own if name.startswith("units/") for each in redaction.given_in(read[name][0])]
    secrets = set(masking.texts(given))

    def clean(name: str) -> str:
        text = masking.without(secrets, redaction.redacted(read[name][0]), redaction.HIDDEN)
        return "".join(f"{line[:LONGEST_LINE]}\n" for line in text.splitlines())

    cluster = {name: clean(name) for name in shared if read[name][1]}
    return {"host": {name: clean(name) for name in read if name not in cluster}, "cluster": cluster}


def _attempt(read: Callable[[], str]) -> tuple[str, bool]:
    try:
        return read(), True
    except Exception as error:
        # Damage of any kind is what the report is for.
        return f"Could not be read: {type(error).__name__}: {error}", False


def _output(*argv: str) -> str:
    done = commands.attempt(argv, timeout=SECONDS)
    return done.stdout + done.stderr


def _outputs(*lines: str) -> str:
    return "\n".join(f"$ {line}\n{_attempt(partial(_output, *line.split()))[0]}" for line in lines)


def _versions() -> str:
    system = [line for line in Path("/etc/os-release").read_text().splitlines() if line.startswith("PRETTY_NAME=")]
    lines = [*(line.partition("=")[2].strip('"') for line in system), platform.platform()]
    lines += [f"Python {platform.python_version()}", _output("systemctl", "--version").partition("\n")[0]]
    return "\n".join(
        [*lines, *(f"{path.parent.name} {path.name}" for path in sorted(Path(layout.BINARIES).glob("*/*")))]
    )


def _listed(kind: str, brief: Callable[[Object], Object]) -> str:
    server = recorded("kube-apiserver")
    api = Api(server.facts["url"] if server else "", timeout=SECONDS)
    return json.dumps([brief(item) for item in api.items(f"/api/v1/{kind}?limit={MOST_OBJECTS}")], indent=1)


def _node(node: Object) -> Object:
    status = {name: node["status"].get(name) for name in ("addresses", "allocatable", "conditions", "nodeInfo")}
    return {"name": node["metadata"]["name"], **node["spec"], **status}


def _pod(pod: Object) -> Object:
    """Nothing of its spec, and no last words of a container: either may hold a secret."""

    def state(states: dict[str, Any]) -> Object:
        return {name: [each.get("reason"), each.get("exitCode")] for name, each in states.items()}

    status = pod["status"]
    containers = [
        {
            **{name: each.get(name) for name in ("name", "image", "ready", "restartCount")},
            **{name: state(each.get(name, {})) for name in ("state", "lastState")},
        }
        for each in (*status.get("initContainerStatuses", ()), *status.get("containerStatuses", ()))
    ]
    where = {"name": f"{pod['metadata']['namespace']}/{pod['metadata']['name']}", "node": dig(pod, "spec", "nodeName")}
    return {**where, "phase": status.get("phase"), "address": status.get("podIP"), "containers": containers}


def _event(event: Object) -> Object:
    about, message = event["involvedObject"], event.get("message", "")
    return {
        "time": event.get("lastTimestamp") or event.get("eventTime"),
        "about": "/".join(filter(None, map(about.get, ("kind", "namespace", "name")))),
        **{name: event.get(name) for name in ("type", "reason", "count")},
        "message": re.split(r"[:(]", message)[0]
        if event.get("reason") in OF_A_PODS_OWN
        else redaction.redacted(message),
    }


BRIEFS = {"nodes": _node, "pods": _pod, "events": _event}
