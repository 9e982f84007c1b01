"""Keep the values of Secrets out of diffs and messages."""

from __future__ import annotations

import base64
import json
import re
from collections.abc import Iterable

from ..errors import Failure
from .objects import SECRET, Object, key, kind_of

HIDDEN = "(hidden)"


def is_secret(item: Object) -> bool:
    return kind_of(item) == SECRET


def fold_string_data(source: str, secret: Object, is_patch: bool = False) -> None:
    """Move stringData into data, where a server can tell that a key was dropped. Refuse what it would quote back."""
    data: dict[str, str | None] = {}
    is_given = "data" in secret or "stringData" in secret
    for field in ("data", "stringData"):
        values = secret.pop(field, None) or {}
        if not isinstance(values, dict):
            raise Failure(f"{source}: {field} of {key(secret)} must be a map.")
        for name, value in values.items():
            if not isinstance(value, (str, type(None))):
                raise Failure(f"{source}: {field}.{name} of {key(secret)} must be a string. Put it in quotes.")
            try:
                text = value or ""
                raw = base64.b64decode("".join(text.split()), validate=True) if field == "data" else text.encode()
            except ValueError:
                raise Failure(f"{source}: {field}.{name} of {key(secret)} is not base64. Use stringData.") from None
            data[name] = None if is_patch and value is None else base64.b64encode(raw).decode()
    if is_given:
        secret["data"] = data


def masked(item: Object, earlier: Object | None = None) -> Object:
    """A Secret that shows which keys it has, and which of them differ from `earlier`."""
    if not is_secret(item):
        return item
    old = (earlier or {}).get("data") or {}
    data = {name: HIDDEN if old.get(name, new) == new else "(hidden, changed)" for name, new in _data(item).items()}
    # Tools keep whole copies of an object in its annotations.
    annotations = {name: HIDDEN if "{" in str(text) else text for name, text in _annotations(item).items()}
    metadata = {**item["metadata"], "annotations": annotations} if annotations else item["metadata"]
    return {**item, "metadata": metadata, "data": data}


def scrub(message: str, items: Iterable[Object]) -> str:
    """`message` without the values of the Secrets among `items`, be they plain, quoted or in base64."""
    forms = set()
    for encoded in (value for item in items if is_secret(item) for value in _data(item).values() if value):
        plain = base64.b64decode(encoded).decode(errors="replace").strip()
        lines = (line.strip() for line in plain.splitlines() if len(line.strip()) >= 8)
        forms |= {encoded, plain, json.dumps(plain)[1:-1], *lines}
    for form in sorted(filter(None, forms), key=len, reverse=True):
        # A value as short as "1" would otherwise be found inside every other word.
        message = re.sub(re.escape(form) if len(form) >= 6 else rf"(?<!\w){re.escape(form)}(?!\w)", HIDDEN, message)
    return message


def _data(secret: Object) -> dict[str, str]:
    return secret.get("data") or {}


def _annotations(secret: Object) -> dict[str, str]:
    return secret["metadata"].get("annotations") or {}
