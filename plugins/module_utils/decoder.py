"""Dataclasses back from the JSON that `asdict` has made of them."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Mapping
from dataclasses import fields, is_dataclass
from types import SimpleNamespace
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

T = TypeVar("T")


def decode(kind: type[T], data: Mapping[str, Any]) -> T:
    """Raises TypeError for a field that is unknown or missing."""
    nested = {name: _value(each, data[name]) for name, each in _nested(kind) if name in data}  # type: ignore[arg-type]
    return kind(**{**data, **nested})


def argument(function: Callable[..., Any], name: str, data: Any) -> Any:
    """As the function's annotation asks for it."""
    return _value(_resolved(function.__annotations__[name], function.__globals__), data)


def _value(kind: Any, data: Any) -> Any:
    if data is None or not _has_dataclass(kind):
        return data
    if not (inner := get_args(kind)):
        return decode(kind, data)
    if get_origin(kind) in (dict, Mapping):
        return {key: _value(inner[1], value) for key, value in data.items()}
    return [_value(inner[0], each) for each in data]


@functools.cache
def _nested(kind: Any) -> list[tuple[str, Any]]:
    kinds = ((each.name, _resolved(str(each.type), vars(sys.modules[kind.__module__]))) for each in fields(kind))
    return [(name, each) for name, each in kinds if _has_dataclass(each)]


def _has_dataclass(kind: Any) -> bool:
    return is_dataclass(kind) or any(map(_has_dataclass, get_args(kind)))


def _resolved(annotation: str, names: dict[str, Any]) -> Any:
    # Python 3.9 cannot evaluate `| None`, and None needs no decoding.
    return get_type_hints(SimpleNamespace(__annotations__={"it": annotation.replace(" | None", "")}), names)["it"]
