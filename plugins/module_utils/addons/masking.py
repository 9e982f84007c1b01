"""Keep a release's values, which may be secrets, out of messages, diffs and rendered manifests."""

from __future__ import annotations

import base64
import json
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from typing import Any
from urllib.parse import quote, quote_plus

from ..apply import edits, secrecy
from ..apply.changes import Change
from ..apply.objects import Object, reference_to

HIDDEN = "(hidden)"
# A digest gives a short password away.
DIGESTS = (edits.DIGEST, "checksum/")
SECRET_NAME = re.compile(r"pass|pwd|secret|token|key|credential|auth|private|licen[sc]e|dsn", re.IGNORECASE)
LOGIN_IN_URL = re.compile(r"(?<=://)[^/\s]+@")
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


def masked(value: Any, secrets: Collection[str]) -> Any:
    if isinstance(value, str):
        return LOGIN_IN_URL.sub(f"{HIDDEN}@", without(secrets, value, HIDDEN))
    if isinstance(value, list):
        return [masked(inner, secrets) for inner in value]
    if not isinstance(value, dict):
        return value
    found: Object = {
        name: HIDDEN if name.startswith(DIGESTS) else masked(inner, secrets) for name, inner in value.items()
    }
    if value.get("kind") == "Secret":
        found.update({name: _keys_only(value[name]) for name in ("data", "stringData") if name in value})
        if isinstance(value.get("metadata"), dict) and "annotations" in value["metadata"]:
            # Tools keep whole copies of an object there.
            found["metadata"]["annotations"] = _keys_only(value["metadata"]["annotations"])
    return found


def secrets_of(values: Any, objects: Sequence[Object]) -> set[str]:
    """What the Secrets among `objects` hold, and the values with a secret's name."""
    return {*texts([*_named_as_secret(values), *(text for item in objects for text in _held(item))])}


def diff(changes: Sequence[Change], values: Any, objects: Sequence[Object]) -> list[dict[str, str]]:
    """Hides those secrets wherever they occur."""
    secrets = secrets_of(values, objects)

    def shown(item: Object | None) -> Object | None:
        if not item:
            return None
        found: Object = {**masked(item, secrets), "apiVersion": item["apiVersion"], "kind": item["kind"]}
        found["metadata"].update(reference_to(item)["metadata"])
        # A change tells which of a Secret's keys differ, and hides them itself.
        return {**found, "data": item.get("data")} if secrecy.is_secret(item) else found

    return [Change(shown(change.before), shown(change.after)).diff() for change in changes]


def _named_as_secret(value: Any) -> Iterator[Any]:
    if isinstance(value, dict):
        yield from (inner for name, inner in value.items() if SECRET_NAME.search(name))
        # As a container's variables are written.
        if SECRET_NAME.search(str(value.get("name"))):
            yield value.get("value")
    for inner in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _named_as_secret(inner)


def _held(item: Object) -> Iterator[str]:
    for encoded in (item.get("data") or {}).values() if secrecy.is_secret(item) else ():
        with suppress(ValueError):
            yield base64.b64decode(encoded).decode()


def _keys_only(value: Any) -> Any:
    return dict.fromkeys(value, HIDDEN) if isinstance(value, dict) else HIDDEN
