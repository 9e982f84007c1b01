"""The texts in an inventory that may be secret, so that they can be taken out of what is sent to others."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from ...module_utils.addons import masking
from ...module_utils.status import redaction
from .kubespray import facts
from .parser import Declared, spellings

OF_ANSIBLE = (
    *("ansible_password", "ansible_ssh_pass", "ansible_ssh_password"),
    *("ansible_become_password", "ansible_become_pass", "ansible_sudo_pass"),
)
# They hand on any flag or variable.
OPEN_ENDED = re.compile(r"(?<!_config)_extra_(args|vars)$")
# In a manifest or a chart's values, what reads like a name, an image, a path or a kind.
ORDINARY = re.compile(r".{0,7}|[a-z\d]{0,15}([-./:_=, ]+[a-z\d]{0,15})+|[a-z]{0,15}|([A-Z][a-z]+)+")
SECRET_ENDING = re.compile(r"_(password|secret|token|key)$")
OPTION = re.compile(r"(?m)^\s*([\w.-]+)\s*[=:]\s*(.+)$")


def of(variables: Mapping[str, Any], declared: Declared) -> set[str]:
    """In every spelling. A value that does not parse counts too: a report is made when something is wrong."""
    found = [variables.get(name) for name in OF_ANSIBLE]
    theirs = (variables.get(name) for name in of_kubespray(declared))
    found += [each for each in theirs if isinstance(each, str) and not redaction.SAFE_FORM.fullmatch(each)]
    for name, declaration in declared.items():
        for value in (variables[each] for each in spellings(name, declaration, variables) if each in variables):
            forms = [value]
            with suppress(ValueError, OSError):
                forms.append(declaration.kind.parse(value))
            for keys, text in _leaves(forms, (name,)):
                found += _secrets_in(keys, text, declaration.secret)
    return set(masking.texts(found))


def of_kubespray(declared: Declared) -> list[str]:
    """Its names for passwords and the like."""
    return [name for name in facts.names() if name not in declared and SECRET_ENDING.search(name)]


def _leaves(value: Any, keys: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], str]]:
    if isinstance(value, dict):
        # A container's variable, or a Secret.
        label = str(value.get("name")) if "value" in value else "secret" if value.get("kind") == "Secret" else ""
        for key, inner in value.items():
            yield from _leaves(inner, (*keys, label if label and key in ("value", "data", "stringData") else str(key)))
    elif isinstance(value, list):
        for inner in value:
            yield from _leaves(inner, keys)
    elif isinstance(value, bytes):
        yield keys, value.decode(errors="replace")
    elif isinstance(value, str | int) and not isinstance(value, bool):
        yield keys, str(value)


def _secrets_in(keys: tuple[str, ...], text: str, is_secret: bool) -> Iterator[str]:
    whole, *passwords = redaction.pieces(text)
    yield from passwords
    if "\n" in text.strip():
        # A file, such as rclone's configuration.
        for name, value in OPTION.findall(text) if is_secret else ():
            yield from _secrets_in((*keys, name), value.strip("\"' \r"), is_secret)
    elif redaction.SAFE_FORM.fullmatch(text):
        return
    elif OPEN_ENDED.search(keys[0]):
        yield from [] if redaction.is_plain(keys[-1], text) else [whole]
    elif any(map(redaction.SECRET_NAME.search, keys[-2:] if is_secret else keys[-1:])) and (is_secret or keys[1:]):
        yield from [whole] if is_secret or keys[-1] != "key" else []
    elif is_secret and not ORDINARY.fullmatch(text):
        yield whole
