"""A part: one piece of a host as it should be, such as etcd or the kubelet."""

from __future__ import annotations

import hashlib
import json
import os
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from .. import layout, record
from ..decoder import decode
from . import unit_files

# The fact that holds a digest of each setting that shaped the part, so that a plan can name those that have changed.
SHAPED_BY = "settings"
# The fact that names a file which the part's service writes, and which goes with it.
OUTPUT = "output"
# The fact that names an address which the part's service may hold.
VIRTUAL_ADDRESS = "virtual_address"
# The API server's fact that names the CA, certificate and key for an etcd that others run.
EXTERNAL = "external_etcd"
# The fact of a part whose record is lost.
SALVAGED = "salvaged"
# By part, the units that a run must not take for missing or for another installer's.
DAEMONS = {
    **{name: f"{name}.service" for name in (*layout.SERVERS, "kubelet", "containerd")},
    "balancer": "keelson-balancer.service",
}


@dataclass(frozen=True)
class Download:
    url: str
    upstream: str
    # If empty, the digest comes from `checksum_url`.
    sha256: str
    checksum_url: str
    directory: str
    # Base names. In an archive "*" takes every other executable too.
    programs: list[str]
    archive: bool

    @property
    def paths(self) -> list[str]:
        return [f"{self.directory}/{name}" for name in self.programs if name != "*"]


@dataclass(frozen=True)
class Directory:
    path: str
    mode: int = 0o755
    owner: str = "root"
    group: str = "root"


@dataclass(frozen=True)
class File:
    path: str
    digest: str
    # Base64, or if secret, sealed for the host.
    data: str
    mode: int = 0o644
    owner: str = "root"
    group: str = "root"
    secret: bool = False


@dataclass(frozen=True)
class Probe:
    """Healthy is an answer of 200 or, for tcp://, a connection."""

    url: str
    ca: str = ""
    # A path without .crt and .key.
    client: str = ""


def etcd_probe(url: str) -> Probe:
    return Probe(f"{url}/readyz", layout.ETCD_CA, layout.ETCD_CLIENT)


def api_probe(url: str) -> Probe:
    return Probe(f"{url}/readyz", layout.CA, layout.SUPER_ADMIN)


@dataclass(frozen=True)
class Service:
    unit: str
    # The files that it reads only when it starts: its fingerprint.
    watch: list[str] = field(default_factory=list)
    probe: Probe | None = None
    ports: list[int] = field(default_factory=list)
    # A restart takes an instant and its clients retry, so it needs no rolling order.
    gentle: bool = False


@dataclass(frozen=True)
class Part:
    name: str
    packages: list[str] = field(default_factory=list)
    kernel_modules: list[str] = field(default_factory=list)
    sysctls: dict[str, str] = field(default_factory=dict)
    users: list[str] = field(default_factory=list)
    groups: list[str] = field(default_factory=list)
    downloads: list[Download] = field(default_factory=list)
    directories: list[Directory] = field(default_factory=list)
    files: list[File] = field(default_factory=list)
    # Link to target.
    links: dict[str, str] = field(default_factory=dict)
    # Arguments of pki.certificate.Request.
    certificates: list[dict[str, Any]] = field(default_factory=list)
    service: Service | None = None
    # What a later run has to know about this part, such as the name that a node took.
    facts: dict[str, Any] = field(default_factory=dict)

    def outline(self) -> Part:
        """Without what only says how to get there, which is all that may be secret."""
        return replace(
            self,
            files=[replace(file, data="") for file in self.files],
            downloads=[replace(download, url="", checksum_url="", sha256="") for download in self.downloads],
        )

    def digest(self) -> str:
        facts = {name: value for name, value in self.facts.items() if name != SHAPED_BY}
        return digest_of(replace(self.outline(), facts=facts))


def digest_of(data: Any) -> str:
    return hashlib.sha256(json.dumps(data, sort_keys=True, default=vars).encode()).hexdigest()


def recorded(name: str) -> Part | None:
    """The outline of what was last put in place or, if that record is lost, as much as the unit tells."""
    path = f"{layout.PART_RECORDS}/{name}.json"
    if stored := record.read_stored(path):
        return decode(Part, stored)
    unit = unit_files.own(DAEMONS[name]) if name in DAEMONS else ""
    return salvaged(name, unit) if unit or os.path.exists(path) else None


def all_recorded() -> dict[str, Part]:
    names = sorted({*DAEMONS, *(path.stem for path in Path(layout.PART_RECORDS).glob("*.json"))})
    return {name: part for name in names if (part := recorded(name))}


def salvaged(name: str, unit: str) -> Part:
    """Enough to tell which machine this is, which version it runs, and whether a server is healthy."""
    if not (started := unit_files.commands(unit)):
        return Part(name, facts={SALVAGED: True})
    flags, before = unit_files.flags(unit), unit_files.commands(unit, "ExecStartPre")
    address, _comma, address6 = flags.get("node-ip", "").partition(",")
    url = f"https://127.0.0.1:{flags.get('secure-port')}"
    known: dict[str, dict[str, Any]] = {
        "etcd": {
            "name": flags.get("name"),
            "peer_url": flags.get("initial-advertise-peer-urls"),
            "data_dir": flags.get("data-dir"),
        },
        "kube-apiserver": {"url": url, EXTERNAL: [argv[-2] for argv in before if argv[0] == "+install"]},
        "kubelet": {"node_name": flags.get("hostname-override"), "address": address, "address6": address6},
    }
    probes = {"etcd": etcd_probe(flags.get("advertise-client-urls", "")), "kube-apiserver": api_probe(url)}
    directory, program = os.path.split(started[0][0])
    downloads = [Download("", "", "", "", directory, [program], False)] if directory.startswith(layout.BINARIES) else []
    # The last command before the start notes the watched files: sh -c SCRIPT sh FILES.
    service = Service(DAEMONS[name], before[-1][4:] if before else [], probes.get(name))
    facts = {fact: value for fact, value in known.get(name, {}).items() if value}
    return Part(name, downloads=downloads, service=service, facts={**facts, SALVAGED: True})


def forget(name: str) -> None:
    Path(layout.PART_RECORDS, f"{name}.json").unlink(missing_ok=True)


def remember(part: Part) -> None:
    record.store(f"{layout.PART_RECORDS}/{part.name}.json", asdict(part.outline()))
