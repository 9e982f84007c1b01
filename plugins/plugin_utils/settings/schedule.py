"""The part of systemd's calendar syntax that a backup needs. The controller may have no systemd to ask."""

from __future__ import annotations

import functools
import itertools
import re
import zoneinfo
from datetime import date, timedelta
from typing import Any

from .kinds import kind, text

NEVER = "never"
DAY = 86400
WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
SHORTHANDS = {"hourly": "*:00", "daily": "00:00", "weekly": "mon 00:00", "monthly": "*-*-01 00:00"}
CALENDAR = re.compile(
    r"((?P<weekdays>[a-z][a-z,.]*) )?(\*-(?P<months>[^ -]+)-(?P<days>[^ -]+) )?"
    r"(?P<hours>[^ :]+):(?P<minutes>[^ :]+)(:[0-5][0-9])?( (?P<zone>\S+))?",
    re.IGNORECASE | re.ASCII,
)
REMEDY = (
    f"Give {', '.join(SHORTHANDS)}, {NEVER}, or [WEEKDAYS] [*-MONTH-DAY] HOUR:MINUTE [ZONE] as systemd writes it, "
    'such as "02:30", "0/6:00" or "Mon..Fri 22:00 UTC". In YAML it needs the quotes.'
)


@kind("systemd calendar")
def calendar(value: Any) -> str:
    written = " ".join(text.parse(value).split())
    if written.lower() in (NEVER, "off", "false", "no", "none"):
        return NEVER
    written = written.lower() if written.lower() in SHORTHANDS else written
    shortest_gap(written)
    return written


def time_zone(schedule: str) -> str:
    """Empty for the host's own."""
    found = CALENDAR.fullmatch(schedule)
    return (found["zone"] if found else "") or ""


def shortest_gap(schedule: str) -> int:
    return min(_gaps(schedule))


def longest_gap(schedule: str) -> int:
    return max(_gaps(schedule))


@functools.cache
def _gaps(schedule: str) -> set[int]:
    """The seconds between one run and the next."""
    found = CALENDAR.fullmatch(SHORTHANDS.get(schedule, schedule))
    if not found or (found["zone"] and found["zone"] not in zoneinfo.available_timezones()):
        raise ValueError(REMEDY)
    minutes = _numbers(found["minutes"], 0, 59)
    times = sorted(3600 * hour + 60 * minute for hour in _numbers(found["hours"], 0, 23) for minute in minutes)
    weekdays = _numbers(re.sub("[a-z]+", _weekday, (found["weekdays"] or "*").lower()), 0, 6)
    months, days = _numbers(found["months"] or "*", 1, 12), _numbers(found["days"] or "*", 1, 31)
    # Weekdays and leap years repeat after 28 years.
    every_day = (date(2001, 1, 1) + timedelta(days=number) for number in range(28 * 366))
    dates = [day for day in every_day if day.weekday() in weekdays and day.month in months and day.day in days]
    if len(dates) < 2:
        raise ValueError("Give a date that comes round.")
    overnight = {DAY * (later - day).days - times[-1] + times[0] for day, later in itertools.pairwise(dates)}
    return overnight | {later - time for time, later in itertools.pairwise(times)}


def _weekday(found: re.Match[str]) -> str:
    return next((str(number) for number, name in enumerate(WEEKDAYS) if found[0] in (name, name[:3])), "?")


def _numbers(field: str, least: int, most: int) -> set[int]:
    if field == "*":
        return set(range(least, most + 1))
    numbers: set[int] = set()
    for entry in field.split(","):
        found = re.fullmatch(r"([0-9]{1,2})(?:\.\.([0-9]{1,2}))?(?:/([0-9]{1,2}))?", entry)
        if not found:
            raise ValueError(REMEDY)
        first, step = int(found[1]), int(found[3] or 1)
        last = int(found[2] or (most if found[3] else first))
        if not (least <= first <= last <= most and step) or (found[3] and first + step > last):
            raise ValueError(REMEDY)
        numbers.update(range(first, last + 1, step))
    return numbers
