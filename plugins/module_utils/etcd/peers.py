"""What a member knows without a quorum."""

from __future__ import annotations

import json
from typing import Any

from .. import https, layout, record
from ..host.part import recorded
from ..waiting import NotYet


def data_token() -> str:
    """Empty if it is unknown."""
    return str((record.read_stored(layout.ETCD_DATA_RECORD) or {}).get("token", ""))


def mark_data(token: str) -> None:
    """Apart from the cluster's record, which a host takes over before its data is replaced."""
    record.store(layout.ETCD_DATA_RECORD, {"token": token})


def is_full() -> bool:
    """/readyz, the member's probe, stays green under the alarm NOSPACE."""
    part = recorded("etcd")
    if not (part and part.service and (probe := part.service.probe)):
        return False
    try:
        _, body = https.request(probe.url.replace("/readyz", "/health?serializable=true"), probe.ca, probe.client)
    except NotYet:
        return False
    return b"NOSPACE" in body


def members(peer_url: str, ca: str = layout.ETCD_CA, client: str = layout.ETCD_PEER) -> list[dict[str, Any]]:
    try:
        status, body = https.request(f"{peer_url}/members", ca, client)
    except NotYet:
        return []
    return [
        {
            "id": f"{entry['id']:x}",
            "name": entry.get("name", ""),
            "peer_url": entry["peerURLs"][0],
            "client_urls": entry.get("clientURLs", []),
            "is_learner": entry.get("isLearner", False),
        }
        for entry in (json.loads(body) if status == 200 else ())
    ]
