"""What a Node or a pod says of itself."""

from __future__ import annotations

from typing import Any


def ready(item: dict[str, Any]) -> dict[str, str]:
    """Empty until it has reported."""
    return next((each for each in item["status"].get("conditions", ()) if each["type"] == "Ready"), {})
