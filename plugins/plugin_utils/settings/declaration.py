"""How a setting is declared: as a field of a dataclass, which gives it a type for the code that reads it."""

from __future__ import annotations

import copy
import dataclasses
from collections.abc import Mapping
from typing import Any, TypeVar

from .kinds import Kind

T = TypeVar("T")


@dataclasses.dataclass(frozen=True)
class Declaration:
    kind: Kind[Any]
    # As an operator would write it. None stands for unset.
    default: Any
    description: str
    # Whether hosts may differ in it. Otherwise the hosts that set it must agree, and it holds for all.
    per_host: bool
    # If it keeps for good the value that the cluster was born with, the reason.
    fixed: str
    # Whether errors must not show its value.
    secret: bool
    aliases: tuple[str, ...]


def setting(
    kind: Kind[Any],
    default: Any,
    description: str,
    *,
    per_host: bool = False,
    fixed: str = "",
    secret: bool = False,
    aliases: tuple[str, ...] = (),
) -> Any:
    declaration = Declaration(kind, default, description, per_host, fixed, secret, aliases)
    parsed = None if default is None else kind.parse(default)
    return dataclasses.field(default_factory=lambda: copy.copy(parsed), metadata={"setting": declaration})


def declarations(*groups: type[Any]) -> dict[str, Declaration]:
    return {field.name: field.metadata["setting"] for group in groups for field in dataclasses.fields(group)}


def filled(group: type[T], values: Mapping[str, Any]) -> T:
    """A group of settings from parsed values, which may hold those of other groups too."""
    return group(**{name: values[name] for name in declarations(group) if name in values})
