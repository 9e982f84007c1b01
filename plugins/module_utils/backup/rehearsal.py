"""Try the versions of an upgrade on a backup, before they touch the cluster."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .. import commands, sealing
from ..errors import Failure
from ..kube.migration import Resource, stored_resources
from . import drill
from .config import Binaries

REMEDY = "The cluster is untouched. Mend that and run again or, to go on anyway, add -e kube_upgrade_rehearsal=false"
DEFINITIONS = Resource("/apis/apiextensions.k8s.io/v1", "customresourcedefinitions", "customresourcedefinitions")


@dataclass(frozen=True)
class Rehearsal:
    # The target's, and those in words.
    versions: dict[str, str]
    target: str
    # Of every component, as its unit is going to have it, with the setting that adds flags to it.
    command_lines: list[tuple[list[str], str]]
    # The API server's flags, and by path, sealed, the files that the run is going to write for it.
    flags: list[str]
    files: dict[str, str]


def run(order: Rehearsal, snapshot: Path, keys: Path, parent: Path, prefix: str) -> str:
    """Returns what was read, in words."""
    try:
        if refusals := dict.fromkeys(filter(None, (_refusal(*each) for each in order.command_lines))):
            raise Failure(" ".join(refusals))
        own = drill.Configuration(order.flags, {path: sealing.received(data) for path, data in order.files.items()})
        with drill.serving(Binaries.installed(order.versions), snapshot, keys, parent, prefix, own) as api:
            return f"Rehearsed: {order.target} {_read_everything(api)}"
    except Failure as error:
        raise Failure(f"The rehearsal of {order.target} failed. {error} {REMEDY}") from None


def _refusal(argv: list[str], setting: str) -> str:
    """Each program checks its flags and feature gates before it prints its version."""
    done = commands.attempt([*argv, "--version"])
    if not done.returncode:
        return ""
    lines = [line for line in done.stderr.splitlines() if line.strip()] or ["it gives no reason"]
    said = next((line for line in lines if re.match(r"Error: |E\d{4} ", line)), lines[0])
    said = re.sub(r'^Error: |^E\d{4} .* err="|"$', "", said)
    return f"{os.path.basename(argv[0])} refuses its flags ({said[:400]}): see {setting}."


def _read_everything(api: drill.ScratchServer) -> str:
    api.get("/readyz/autoregister-completion", timeout=300)
    # The scratch server cannot reach a webhook, and would need it for the objects of an older version.
    converted = {each["metadata"]["name"] for each in _definitions(api) if each["spec"]["conversion"].get("webhook")}
    resources = [each for each in stored_resources(lambda path: api.get(path) or {}) if each.name not in converted]
    count = sum(api.count(resource) for resource in resources)
    left_out = f" Not read, as a webhook converts them: {', '.join(sorted(converted))}." if converted else ""
    return f"took the flags, and read {count} objects of {len(resources)} kinds.{left_out}"


def _definitions(api: drill.ScratchServer) -> Iterator[dict[str, Any]]:
    for page in api.pages(DEFINITIONS, whole=True):
        yield from page
