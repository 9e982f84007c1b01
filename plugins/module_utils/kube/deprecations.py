"""The APIs that clients have asked one server for, and that a coming version no longer serves."""

from __future__ import annotations

import re

from .. import https, layout
from ..errors import Failure

METRIC = "apiserver_requested_deprecated_apis"


def in_use(url: str, minor: str) -> list[str]:
    status, body = https.request(f"{url}/metrics", layout.CA, layout.SUPER_ADMIN, timeout=60)
    if status != 200:
        raise Failure(f"{url}/metrics answers {status}, so it is not known which old APIs are in use.")
    return removed_by(body.decode(), minor)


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
