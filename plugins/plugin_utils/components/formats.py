"""Files and units from data. An operator's text passes through these, and so stays text."""

from __future__ import annotations

import base64
import functools
import hashlib
import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from ...module_utils import layout
from ...module_utils.host import unit_files
from ...module_utils.host.part import File, Part, Service

Flags = Mapping[str, str | int | Sequence[str]]
Section = Mapping[str, str | Sequence[str]]
NOTICE = unit_files.NOTICE
UNPRIVILEGED = {
    "CapabilityBoundingSet": "CAP_NET_BIND_SERVICE",
    "ProtectSystem": "full",
    "RestrictAddressFamilies": "AF_INET AF_INET6 AF_NETLINK AF_UNIX",
    "SystemCallArchitectures": "native",
    **dict.fromkeys(("NoNewPrivileges", "LockPersonality", "PrivateDevices", "PrivateTmp", "ProtectHome"), "yes"),
    **dict.fromkeys(
        ("ProtectControlGroups", "ProtectKernelLogs", "ProtectKernelModules", "ProtectKernelTunables"), "yes"
    ),
    **dict.fromkeys(("RestrictNamespaces", "RestrictRealtime", "RestrictSUIDSGID"), "yes"),
}
# Those of TLS 1.2 with forward secrecy and authenticated encryption. The ciphers of TLS 1.3 cannot be chosen.
CIPHERS = [
    f"TLS_ECDHE_{signature}_WITH_{cipher}"
    for cipher in ("AES_128_GCM_SHA256", "AES_256_GCM_SHA384", "CHACHA20_POLY1305")
    for signature in ("ECDSA", "RSA")
]


def file(path: str, content: str | bytes, mode: int = 0o644, group: str = "root", secret: bool = False) -> File:
    """A secret one is sealed when it is handed to its host."""
    data = content.encode() if isinstance(content, str) else content
    return File(path, hashlib.sha256(data).hexdigest(), base64.b64encode(data).decode(), mode, "root", group, secret)


def as_yaml(data: Any) -> str:
    """JSON is YAML, once the characters that YAML forbids or takes for line breaks are escaped."""
    text = json.dumps(data, indent=2, sort_keys=True, ensure_ascii=False)
    return re.sub(r"[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]", lambda found: f"\\u{ord(found[0]):04x}", text) + "\n"


def as_toml(table: Mapping[str, Any], path: Sequence[str] = ()) -> str:
    lines = [f"{_toml(key)} = {_toml(value)}\n" for key, value in sorted(table.items()) if not isinstance(value, dict)]
    header = f"\n[{'.'.join(map(_toml, path))}]\n" if path and (lines or not table) else ""
    nested = [as_toml(value, [*path, key]) for key, value in sorted(table.items()) if isinstance(value, dict)]
    return "".join([header, *lines, *nested])


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_toml(k)} = {_toml(v)}" for k, v in value.items() if v is not None) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(_toml(entry) for entry in value if entry is not None) + "]"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def arguments(*layers: Flags) -> list[str]:
    """A later layer replaces a flag. A list repeats it, so an empty one takes it away."""
    flags = {name: value for layer in layers for name, value in layer.items()}
    return [
        f"--{name}={entry}"
        for name, value in sorted(flags.items())
        for entry in ([value] if isinstance(value, str | int) else value)
    ]


def gates(*layers: Mapping[str, bool]) -> Flags:
    merged = {name: on for layer in layers for name, on in layer.items()}
    return {"feature-gates": ",".join(f"{n}={json.dumps(on)}" for n, on in sorted(merged.items()))} if merged else {}


@functools.lru_cache(4096)
def quoted(word: str) -> str:
    """One word of a unit file."""
    escaped = (f"\\x{ord(c):02x}" if c < " " or c == "\x7f" else f"\\{c}" if c in '"\\' else c for c in word)
    return '"' + "".join(escaped).replace("%", "%%") + '"'


def command(*argv: str) -> str:
    """systemd expands variables in a command line, but not in the program's path."""
    return " \\\n    ".join([argv[0], *(quoted(word).replace("$", "$$") for word in argv[1:])])


def command_line(part: Part) -> list[str]:
    unit = next(file for file in part.files if file.path == f"{layout.UNITS}/{part.name}.service")
    return unit_files.commands(base64.b64decode(unit.data).decode())[0]


def unit_file(name: str, sections: Mapping[str, Section]) -> File:
    text = "\n".join(
        f"[{section}]\n" + "".join(f"{key}={entry}\n" for key, value in keys.items() for entry in _entries(value))
        for section, keys in sections.items()
    )
    return file(f"{layout.UNITS}/{name}", NOTICE + text, 0o600)


def service_file(service: Service, description: str, body: Section, unit: Section | None = None) -> File:
    """A unit that starts at boot and notes, as it starts, the digests of the files that it watches."""
    oneshot = body.get("Type") == "oneshot"
    sections: dict[str, Section] = {
        "Unit": {
            "Description": description,
            "After": "network-online.target",
            "Wants": "network-online.target",
            "StartLimitIntervalSec": "0",
            **(unit or {}),
        },
        "Service": {
            "Type": "exec",
            **({"Restart": "on-failure", "RemainAfterExit": "yes"} if oneshot else {"Restart": "always"}),
            "RestartSec": "2",
            **body,
            "ExecStartPre": [
                *_entries(body.get("ExecStartPre", ())),
                "-+" + noting(service),
            ],
        },
        "Install": {"WantedBy": "multi-user.target"},
    }
    return unit_file(service.unit, sections)


def timer(
    name: str, description: str, when: Section, job: Section, unit: Section | None = None
) -> tuple[Service, list[File]]:
    """A timer and the job that it starts."""
    names = job_unit, timer_unit, note_unit = f"{name}.service", f"{name}.timer", f"{name}-note.service"
    service = Service(timer_unit, [f"{layout.UNITS}/{each}" for each in names], gentle=True)
    units: dict[str, dict[str, Section]] = {
        job_unit: {"Unit": {"Description": description, **(unit or {})}, "Service": {"Type": "oneshot", **job}},
        timer_unit: {
            "Unit": {"Description": description, "Wants": note_unit, "After": note_unit},
            "Timer": {**when, "AccuracySec": "1s"},
            "Install": {"WantedBy": "timers.target"},
        },
        # A timer runs no command of its own, so this notes for it what it was started from.
        note_unit: {
            "Unit": {
                "Description": f"Note the files of {timer_unit}",
                "DefaultDependencies": "no",
                "After": "sysinit.target",
            },
            "Service": {"Type": "oneshot", "ExecStart": noting(service)},
        },
    }
    return service, [unit_file(each, sections) for each, sections in units.items()]


def noting(service: Service) -> str:
    note = f'mkdir -p {layout.STARTED} && sha256sum "$@" >{layout.STARTED}/{service.unit}'
    return command("/bin/sh", "-c", note, "sh", *service.watch)


def watching(name: str, *paths: str) -> list[str]:
    return [f"{layout.UNITS}/{name}.service", *paths]


def _entries(value: str | Sequence[str]) -> Sequence[str]:
    return [value] if isinstance(value, str) else value
