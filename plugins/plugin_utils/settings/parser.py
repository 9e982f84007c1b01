"""From the variables that each host has to clean values."""

from __future__ import annotations

import difflib
import json
import re
from collections.abc import Iterable, Mapping
from typing import Any

from ...module_utils.download import shown
from ..problems import Problems, listed
from .declaration import Declaration

LARGEST_VALUE = 16 << 20
Declared = Mapping[str, Declaration]
Values = dict[str, Any]


def spellings(name: str, declared: Declaration, variables: Iterable[str]) -> list[str]:
    """The variables that give a setting. A mapping also takes NAME__SUFFIX, as Ansible does not merge."""
    layers = sorted(each for each in variables if each.startswith(f"{name}__")) if takes_layers(declared) else []
    return [*declared.aliases, name, *layers]


def plain_spellings(declared: Declared) -> dict[str, str]:
    """By each name and alias, the setting."""
    return {spelling: name for name, each in declared.items() for spelling in (name, *each.aliases)}


def given_in(variables: Iterable[str], plain: Mapping[str, str], declared: Declared) -> dict[str, list[str]]:
    """The settings that the variables give, each with its spellings in the order in which they count."""
    found: dict[str, list[str]] = {}
    for variable in variables:
        if name := plain.get(variable):
            found.setdefault(name, []).append(variable)
        elif (stem := variable.partition("__")[0]) in declared and takes_layers(declared[stem]):
            found.setdefault(stem, []).append(variable)
    return {
        name: each if len(each) == 1 else [one for one in spellings(name, declared[name], each) if one in each]
        for name, each in found.items()
    }


def takes_layers(declared: Declaration) -> bool:
    return declared.per_host and declared.kind.name.startswith("mapping")


def merged(base: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    """Mappings merge at every depth; any other value replaces, and null takes the key out."""
    result = dict(base)
    for key, value in over.items():
        if value is None:
            result.pop(key, None)
        elif isinstance(value, dict):
            result[key] = merged(result[key] if isinstance(result.get(key), dict) else {}, value)
        else:
            result[key] = value
    return result


def read(declared: Declared, variables: Mapping[str, Values], problems: Problems) -> dict[str, Values]:
    """Each host's values. One that is not per host is handed to every host, also to those that do not set it."""
    plain = plain_spellings(declared)
    values = {host: _parse(declared, plain, host, given, problems) for host, given in variables.items()}
    present = set().union(*values.values())
    for name, declaration in declared.items():
        if declaration.per_host or name not in present:
            continue
        holders: dict[str, list[str]] = {}
        for host, parsed in values.items():
            if name in parsed:
                holders.setdefault(json.dumps(parsed[name], sort_keys=True, default=repr), []).append(host)
        if len(holders) > 1:
            sides = "; ".join(
                f"{shown_value(declaration, values[hosts[0]][name])} on {listed(hosts)}" for hosts in holders.values()
            )
            problems.refuse(
                f"{name} holds for the whole cluster, but is {sides}. Give it one value, in the group all.",
                setting=name,
            )
        for hosts in list(holders.values())[:1]:
            for parsed in values.values():
                parsed[name] = values[hosts[0]][name]
    return values


def warn_of_typos(declared: Declared, variables: Iterable[str], problems: Problems, others: Iterable[str] = ()) -> None:
    """`others` are names that count too, and take no layers."""
    known = {*plain_spellings(declared), *others}
    for variable in sorted(set(variables) - known):
        stem = variable.partition("__")[0]
        if stem in known:
            if stem not in declared or not takes_layers(declared[stem]):
                problems.warn(f"{variable} has no effect: {stem} takes no __SUFFIX. Put the whole value in {stem}.")
        elif close := difflib.get_close_matches(stem.lower(), known, n=1, cutoff=0.9):
            problems.warn(f"{variable} is not a setting, and has no effect. Did you mean {close[0]}?")


def _parse(declared: Declared, plain: Mapping[str, str], host: str, given: Values, problems: Problems) -> Values:
    values: Values = {}
    for name, written in given_in(given, plain, declared).items():
        declaration = declared[name]
        for spelling in written:
            value = given[spelling]
            if value is None or (isinstance(value, str) and not value.strip()):
                continue
            try:
                if len(str(value)) > LARGEST_VALUE:
                    raise ValueError(f"It is larger than the limit of {LARGEST_VALUE >> 20} MiB.")
                parsed = declaration.kind.parse(value)
            except ValueError as remedy:
                problems.refuse(f"{spelling} is {shown_value(declaration, value)}. {remedy}", host, setting=name)
                continue
            if name in values and isinstance(parsed, dict):
                parsed = layered(values[name], parsed)
            elif name in values and values[name] != parsed:
                problems.refuse(
                    f"{name} and its alias {declaration.aliases[0]} differ. Set one of them.", host, setting=name
                )
            values[name] = parsed
    return values


def layered(base: Any, over: Any) -> Any:
    """Unlike `merged`, it keeps a null, which has yet to take the key out of our own configuration."""
    if not (isinstance(base, dict) and isinstance(over, dict)):
        return over
    return {**base, **{key: layered(base.get(key), value) for key, value in over.items()}}


def shown_value(declaration: Declaration, value: Any) -> str:
    if declaration.secret:
        return "(hidden)"
    written = json.dumps(value, default=repr, ensure_ascii=False)[:10_000]
    # What looks like a URL may carry a password or a token.
    written = shown(written) if re.search(r"//|\?.*=", written) else written
    return written[:200] + ("..." if len(written) > 200 else "")
