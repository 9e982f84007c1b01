"""How a topic's file says what becomes of its names."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from ....module_utils import layout
from ..kinds import Kind, anything, matching, text
from ..parser import Values
from . import facts

HONOURED, IGNORED, REFUSED = "honoured", "ignored", "refused"
word: Kind[str] = Kind("text", lambda value: text.parse(value).strip())
folded: Kind[str] = Kind("text", lambda value: word.parse(value).lower())
go_duration = matching(
    "duration", r"([0-9]+(\.[0-9]+)?(ms|s|m|h))+|0", "Give a number with a unit, such as 90s or 1h30m."
)
with_loopback = matching(
    "address", r"127\.0\.0\.1|0\.0\.0\.0|::", "Its health is asked on loopback. Give 127.0.0.1, 0.0.0.0 or ::."
)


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
    # If not, an expression is left alone: a lookup in it may write a file.
    needs_value: bool = True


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


def flag(name: str, kind: Kind[Any], *settings: str) -> Name:
    def effect(value: Any, _: Values) -> Values:
        written = ",".join(value) if isinstance(value, list) else text.parse(value)
        return {setting: {name: [written]} for setting in settings if written}

    where = " and ".join(f"`{setting}`" for setting in settings)
    return honoured(kind, f"Becomes `{name}` in {where}.", effect, per_host=True)


def detail(kind: Kind[Any], of: str, per_host: bool = False) -> Name:
    """One that the effect of another name reads."""
    return honoured(kind, f"Goes with `{of}`.", lambda *_: {}, per_host)


def refused(words: str, names: str, harmless: tuple[Any, ...] = ()) -> dict[str, Name]:
    """`names` are separated by spaces. One with a * stands for those that have no verdict of their own."""
    return _unless(REFUSED, words, names, harmless)


def ignored(words: str, names: str, harmless: tuple[Any, ...] = ()) -> dict[str, Name]:
    return _unless(IGNORED, words, names, harmless)


def doubtful(kind: Kind[Any], words: str, asks: Callable[[Any, Values], bool]) -> Name:
    """Ignored. `asks` tells whether a value is worth the warning, or raises a ValueError to refuse it."""
    return Name(IGNORED, kind, words, asks, per_host=True)


def unless_default(name: str, each: Name) -> dict[str, Name]:
    """For one that the sample sets, so that a copy of the sample changes nothing by it."""

    def effect(value: Any, values: Values) -> Any:
        return {} if facts.is_default(name, value) else each.effect(value, values)

    return {name: replace(each, effect=effect)}


def control_plane_file(setting: str, flag: str, content: dict[str, Any]) -> Values:
    """A file for a component, and the flag in `setting` that names it."""
    name = f"kubespray-{flag.removesuffix('-file')}.json"
    return {
        "kube_control_plane_extra_files": {name: json.dumps(content, indent=2, sort_keys=True).encode()},
        setting: {flag: [f"{layout.EXTRA}/{name}"]},
    }


def given(name: str, values: Values) -> Any:
    """Its value, or else Kubespray's default."""
    return values.get(name, facts.default(name))


def _unless(verdict: str, words: str, names: str, harmless: tuple[Any, ...]) -> dict[str, Name]:
    quiet = {facts.normal(each).lower() for each in harmless}
    shown = " or ".join(f"`{json.dumps(each).strip(chr(34))}`" for each in harmless)
    words += f" {shown} passes too." if shown else ""
    needs_value = verdict == REFUSED or bool(harmless)
    name = Name(verdict, anything, words, lambda value, _: facts.normal(value).lower() not in quiet, True, needs_value)
    return dict.fromkeys(names.split(), name)
