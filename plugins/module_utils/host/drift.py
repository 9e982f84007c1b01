"""How a host differs from a part. Reads only."""

from __future__ import annotations

import os
import stat
from dataclasses import replace

from .. import files, layout
from ..pki import certificate
from . import accounts, binaries, firewall, health, kernel, packages, systemd, unit_files
from .observation import IMMUTABLE_FLAGS, NOT_ENABLED, PartState
from .part import Directory, File, Part, digest_of


def has_access(entry: File | Directory) -> bool:
    found = os.stat(entry.path)
    wanted = (entry.mode, accounts.user_id(entry.owner), accounts.group_id(entry.group))
    return (stat.S_IMODE(found.st_mode), found.st_uid, found.st_gid) == wanted


def directories(part: Part) -> list[Directory]:
    return [entry for entry in part.directories if not (os.path.isdir(entry.path) and has_access(entry))]


def differing_files(part: Part) -> list[File]:
    return [
        file
        for file in part.files
        if not (os.path.isfile(file.path) and files.sha256(file.path) == file.digest and has_access(file))
    ]


def links(part: Part) -> list[str]:
    """A program of the operator's under the same name is left alone."""
    return [
        link
        for link, target in part.links.items()
        if not os.path.lexists(link) or (is_our_link(link) and os.readlink(link) != target)
    ]


def is_our_link(path: str) -> bool:
    return os.path.islink(path) and ("/keelson/" in os.readlink(path) or os.readlink(path) == layout.ADMIN_KUBECONFIG)


def due_certificates(part: Part) -> list[tuple[certificate.Request, list[str]]]:
    requests = [certificate.Request(**arguments) for arguments in part.certificates]
    return [(request, why) for request in requests if (why := certificate.reasons(request))]


def service_state(part: Part, unit: systemd.Unit | None) -> PartState:
    if not (part.service and unit and unit.running):
        return PartState()
    healthy, stale = health.passes(part.service.probe), systemd.is_stale(part.service)
    return PartState(running=True, healthy=healthy, started_from=systemd.started_from(part.service), stale=stale)


def state(part: Part, unit: systemd.Unit | None) -> PartState:
    return replace(
        service_state(part, unit),
        digest=part.digest(),
        certificates_digest=digest_of(part.certificates),
        facts=part.facts,
        binaries=[path for download in part.downloads if binaries.is_staged(download) for path in download.paths],
        drift=[
            *packages.missing(part.packages),
            *(command[-1] for command in accounts.making(part.users, part.groups)),
            *kernel.missing_modules(part.kernel_modules),
            *kernel.differing_sysctls(part.sysctls),
            *kernel.sysctls_below(part.facts.get(kernel.MINIMUMS, {})),
            *(entry.path for entry in directories(part)),
            *(file.path for file in differing_files(part)),
            *links(part),
            *firewall.missing(part),
            *([NOT_ENABLED] if unit and not unit.enabled else []),
        ],
        certificates_due=bool(due_certificates(part)),
        flags=immutable_flags(unit_files.own(f"{part.name}.service")) if part.name in layout.SERVERS else {},
    )


def immutable_flags(unit: str) -> dict[str, str]:
    return {name: value for name, value in unit_files.flags(unit).items() if name in IMMUTABLE_FLAGS}
