"""Small records that the collection keeps in the cluster, each in a ConfigMap of kube-system."""

from __future__ import annotations

import json
from typing import Any

from ..errors import Failure
from .api import Api

CONFIG_MAPS = "/api/v1/namespaces/kube-system/configmaps"
FORMAT = "1"


def load(api: Api, name: str) -> dict[str, Any]:
    stored = api.insist("GET", f"{CONFIG_MAPS}/{name}").get("data")
    if stored and stored.get("format") != FORMAT:
        raise Failure(f"The ConfigMap kube-system/{name} is of a newer release of keelson.k8s. Use that release.")
    return dict(json.loads(stored["record"])) if stored else {}


def save(api: Api, name: str, content: dict[str, Any]) -> None:
    api.store(f"{CONFIG_MAPS}/{name}", {"data": {"format": FORMAT, "record": json.dumps(content, sort_keys=True)}})
