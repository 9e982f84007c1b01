"""Whether this host can reach others. A refused connection counts: nothing listens there yet."""

from __future__ import annotations

import socket
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

SECONDS = 5


def unreachable(targets: Sequence[dict[str, Any]]) -> list[str]:
    with ThreadPoolExecutor(32) as pool:
        return list(filter(None, pool.map(_trouble, targets)))


def _trouble(target: dict[str, Any]) -> str | None:
    try:
        socket.create_connection((target["address"], target["port"]), timeout=SECONDS).close()
    except ConnectionRefusedError:
        pass
    except OSError as error:
        return f"{target['host']} at {target['address']}:{target['port']} ({error.strerror or 'no answer'})"
    return None
