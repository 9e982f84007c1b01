"""Whether this host can reach the others, and the servers that it is to download from."""

from __future__ import annotations

import socket
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from .. import download, proxy
from . import packages
from .changes import Changes

SECONDS = 5


def find_obstacles(order: dict[str, Any], changes: Changes) -> dict[str, Any]:
    remedy = "Mend the route or the firewall, or set ip to an address that other hosts reach."
    problems = [f"Cannot reach {target}. {remedy}" for target in unreachable(order.get("targets", ()))]
    return {"problems": [*problems, *(unobtainable(order) if "urls" in order else ())]}


def unreachable(targets: Sequence[dict[str, Any]]) -> list[str]:
    with ThreadPoolExecutor(32) as pool:
        return list(filter(None, pool.map(_trouble, targets)))


def unobtainable(order: dict[str, Any]) -> list[str]:
    proxy.take(order["proxy"])
    urls = [] if order["proxy"] == proxy.WITHHELD else order["urls"]
    with ThreadPoolExecutor(16) as pool:
        found = [f"{said} Check the version and the mirror." for said in pool.map(download.obstacle, urls) if said]
    if said := packages.obstacle(order["packages"]):
        found.append(said)
    return found


def _trouble(target: dict[str, Any]) -> str | None:
    """A refused connection counts as a way: nothing listens there yet."""
    try:
        socket.create_connection((target["address"], target["port"]), timeout=SECONDS).close()
    except ConnectionRefusedError:
        pass
    except OSError as error:
        return f"{target['host']} at {target['address']}:{target['port']} ({error.strerror or 'no answer'})"
    return None
