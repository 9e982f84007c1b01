"""Keep a release's values, which may be secrets, out of messages and rendered manifests."""

from __future__ import annotations

import base64
import json
import re
from collections.abc import Collection, Iterator
from typing import Any
from urllib.parse import quote, quote_plus

SHORTEST_SECRET = 4
# A shorter one is masked only as a whole word, or "name" would spoil "namespace".
SHORTEST_INSIDE_A_WORD = 6
GO_ESCAPES = {ord(character): f"\\u{ord(character):04x}" for character in "<>&"}


def without(secrets: Collection[str], text: str, mask: str) -> str:
    for value in sorted((each for each in secrets if each in text), key=len, reverse=True):
        pattern = re.escape(value)
        text = re.sub(pattern if len(value) >= SHORTEST_INSIDE_A_WORD else rf"(?<!\w){pattern}(?!\w)", mask, text)
    return text


def texts(value: Any) -> Iterator[str]:
    """Every text among the values, in the spellings that Helm's functions give it. `indent` parts its lines."""
    if isinstance(value, str):
        for text in {value, *map(str.strip, value.splitlines())}:
            if len(text) >= SHORTEST_SECRET:
                quoted = json.dumps(text, ensure_ascii=False)[1:-1]
                yield from (text, quoted, quoted.translate(GO_ESCAPES), quote(text, safe=""), quote_plus(text))
                yield base64.b64encode(text.encode()).decode()
    for inner in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from texts(inner)
