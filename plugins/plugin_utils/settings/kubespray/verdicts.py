"""How a topic's file says what becomes of its names."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ..kinds import Kind, anything, text
from ..parser import Values
from . import facts

HONOURED, IGNORED, REFUSED = "honoured", "ignored", "refused"
word: Kind[str] = Kind("text", lambda value: text.parse(value).strip())
folded: Kind[str] = Kind("text", lambda value: word.parse(value).lower())


@dataclass(frozen=True)
class Name:
    verdict: str
    kind: Kind[Any]
    # What becomes of it, or what to do instead.
    words: str
    # Honoured: our settings, parsed, for its value and the host's others; a ValueError with the remedy refuses it.
    # Otherwise: whether a value other than the default asks for anything.
    effect: Callable[[Any, Values], Any]
    per_host: bool = False


def honoured(kind: Kind[Any], words: str, effect: Callable[[Any, Values], Values], per_host: bool = False) -> Name:
    return Name(HONOURED, kind, words, effect, per_host)


def into(setting: str, *path: str, kind: Kind[Any] = word, per_host: bool = False) -> Name:
    """It becomes the setting or, with a path, a key of it."""

    def nested(value: Any, _: Values) -> Values:
        for key in reversed(path):
            value = {key: value}
        return {setting: value}

    words = f"Becomes `{'.'.join(path)}` in `{setting}`." if path else f"Becomes `{setting}`."
    return honoured(kind, words, nested, per_host)


def detail(kind: Kind[Any], of: str, per_host: bool = False) -> Name:
    """One that the effect of another name reads."""
    return honoured(kind, f"Goes with `{of}`.", lambda *_: {}, per_host)


def refused(words: str, names: str, harmless: tuple[Any, ...] = ()) -> dict[str, Name]:
    """`names` are separated by spaces. One that ends in * stands for those that have no verdict of their own."""
    return _unless(REFUSED, words, names, harmless)


def ignored(words: str, names: str, harmless: tuple[Any, ...] = ()) -> dict[str, Name]:
    return _unless(IGNORED, words, names, harmless)


def given(name: str, values: Values) -> Any:
    """Its value, or else Kubespray's default."""
    return values.get(name, facts.default(name))


def _unless(verdict: str, words: str, names: str, harmless: tuple[Any, ...]) -> dict[str, Name]:
    quiet = {facts.normal(each).lower() for each in harmless}
    shown = " or ".join(f"`{json.dumps(each).strip(chr(34))}`" for each in harmless)
    words += f" {shown} passes too." if shown else ""
    name = Name(verdict, anything, words, lambda value, _: facts.normal(value).lower() not in quiet, per_host=True)
    return dict.fromkeys(names.split(), name)
