"""An upgrade's steps through the API. Before: which APIs in use are going away. After: stored objects are rewritten."""

from __future__ import annotations

import re
from typing import Any

from ..errors import Failure
from ..host.changes import Changes
from . import migration
from .api import Api

METRIC = "apiserver_requested_deprecated_apis"
MOST_CAUTIONS = 20


def notice(order: dict[str, Any], changes: Changes) -> dict[str, Any]:
    """Each server knows only what its own clients have asked for."""
    status, answer = Api(order["url"], timeout=60).ask("GET", "/metrics", accept="text/plain")
    if status != 200:
        raise Failure(f"{order['url']}/metrics answers {status}, so it is not known which old APIs are in use.")
    if order["marks"]:
        migration.mark_due(Api(order["url"]), changes)
    gone = removed_by(answer["message"], order["minor"])
    said = "Kubernetes {} no longer serves {}, which clients have asked for. Update them."
    return _abridged([said.format(order["minor"], name) for name in gone])


def migrate(order: dict[str, Any], changes: Changes) -> dict[str, Any]:
    return _abridged(migration.migrate(Api(order["url"]), changes))


def _abridged(cautions: list[str]) -> dict[str, Any]:
    rest = len(cautions) - MOST_CAUTIONS
    return {"cautions": cautions[:MOST_CAUTIONS] + ([f"The same goes for {rest} more."] if rest > 0 else [])}


def removed_by(metrics: str, minor: str) -> list[str]:
    samples = (dict(re.findall(r'(\w+)="(.*?)"', line)) for line in metrics.splitlines() if line.startswith(METRIC))
    return sorted(
        {
            f"{each['resource']} in {each['group']}/{each['version']}".replace(" /", " ")
            for each in samples
            if each["removed_release"] and _numbers(each["removed_release"]) <= _numbers(minor)
        }
    )


def _numbers(minor: str) -> list[int]:
    return [int(number) for number in minor.split(".")]
