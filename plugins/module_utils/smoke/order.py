"""What the controller asks of the host that runs the smoke test."""

from __future__ import annotations

from dataclasses import dataclass

METRICS, LOAD_BALANCER, VOLUME = "metrics", "load balancer", "volume"


@dataclass(frozen=True)
class Order:
    url: str
    kubectl: str
    timeout: float
    image: str
    domain: str
    nodes: list[str]
    # Which of the three checks above the add-ons call for.
    extras: list[str]
