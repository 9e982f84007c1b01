"""Read back the units that runs have written. They tell what a host runs even if its records are lost."""

from __future__ import annotations

import re
from pathlib import Path

from .. import layout

NOTICE = "# Written by keelson.k8s, which undoes edits.\n"
WORD = re.compile(r'"((?:[^"\\]|\\.)*)"')
ESCAPE = re.compile(r"\\x([0-9a-f]{2})|\\(.)|%(%)|\$(\$)")


def own(unit: str) -> str:
    """Its text. Empty if there is none, or it is someone else's."""
    path = Path(layout.UNITS, unit)
    text = path.read_text(errors="replace") if path.is_file() else ""
    return text if text.startswith(NOTICE) else ""


def commands(text: str, key: str = "ExecStart") -> list[list[str]]:
    lines = re.findall(rf"^{key}=(\S+)(.*)", text.replace("\\\n", ""), re.MULTILINE)
    return [[program, *(ESCAPE.sub(_character, word) for word in WORD.findall(rest))] for program, rest in lines]


def flags(text: str) -> dict[str, str]:
    words = (word[2:].partition("=") for argv in commands(text) for word in argv if word.startswith("--"))
    return {name: value for name, _equals, value in words}


def _character(escape: re.Match[str]) -> str:
    return chr(int(escape[1], 16)) if escape[1] else escape[2] or escape[3] or escape[4]
