"""What is known of each of Kubespray's names: its defaults, and what switches its feature on."""

from __future__ import annotations

import functools
import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

TABLE = Path(__file__).with_name("facts.tsv")
TRUTH = {"true": "true", "yes": "true", "on": "true", "false": "false", "no": "false", "off": "false"}


@dataclass(frozen=True)
class Fact:
    # Each of these names must have one of its values, or the feature is off.
    switches: tuple[tuple[str, tuple[str, ...]], ...]
    # Today's first.
    defaults: list[Any]
    # Of the defaults that are expressions, or long.
    digests: list[str]


@functools.cache
def _rows() -> dict[str, str]:
    lines = TABLE.read_text(encoding="utf-8").splitlines()
    return dict(line.partition("\t")[::2] for line in lines if not line.startswith("#"))


@functools.cache
def names() -> frozenset[str]:
    return frozenset(_rows())


@functools.cache
def switches() -> frozenset[str]:
    columns = {row.partition("\t")[0] for row in _rows().values()}
    return frozenset(each.partition("=")[0] for column in columns for each in column.split())


@functools.cache
def of(name: str) -> Fact:
    switched, defaults, digests, *_ = [*_rows().get(name, "").split("\t"), "", ""]
    conditions = (each.partition("=") for each in switched.split())
    return Fact(
        tuple((switch, tuple((values or "true").split("|"))) for switch, _, values in conditions),
        json.loads(f"[{defaults}]"),
        digests.split(),
    )


def default(name: str) -> Any:
    """None where Kubespray has none, or works it out."""
    return next(iter(of(name).defaults), None)


def normal(value: Any) -> str:
    """The same for the ways to write one value: 5 and "5", yes and true, an expression with any spacing."""
    if isinstance(value, dict):
        return "{" + ",".join(sorted(f"{key}:{normal(each)}" for key, each in value.items())) + "}"
    if isinstance(value, list | tuple):
        return "[" + ",".join(map(normal, value)) + "]"
    word = "" if value is None else "".join(str(value).split())
    return TRUTH.get(word.lower(), word)


def digest(value: Any) -> str:
    return hashlib.sha256(normal(value).encode(errors="replace")).hexdigest()[:8]


def is_default(name: str, value: Any) -> bool:
    """Also true of no value, and of an empty or false one where Kubespray has no default."""
    return _is_default(name, normal(value))


@functools.cache
def _is_default(name: str, written: str) -> bool:
    fact = of(name)
    nothing = ("", "[]", "{}", "false") if not (fact.defaults or fact.digests) else ("",)
    plain = {_loosely(each) for each in (*nothing, *map(normal, fact.defaults))}
    as_truth = {"0": "false", "n": "false", "1": "true", "y": "true"}.get(written.lower())
    return _loosely(written) in plain or as_truth in plain or digest(written) in fact.digests


def _loosely(written: str) -> str:
    """A word in any case, and a list as the text that an INI file makes of it."""
    return written if "/" in written else written.lower().replace('"', "").replace("'", "")
