"""Durations as people write them: 365d, 10m, 1h30m."""

from __future__ import annotations

import re

DAY = 86400
UNITS = {"s": 1, "m": 60, "h": 3600, "d": DAY, "y": 365 * DAY}
TERM = r"([0-9]{1,12}) ?([smhdy]) ?"


def seconds(duration: str) -> int:
    text = duration.strip().lower()
    if not re.fullmatch(f"(?:{TERM}){{1,5}}", text):
        raise ValueError("Give a number and a unit (s, m, h, d or y), such as 365d or 1h30m.")
    return sum(int(count) * UNITS[unit] for count, unit in re.findall(TERM, text))
