"""Put the sources of an order where kubectl and Helm can read them."""

from __future__ import annotations

import base64
from pathlib import Path

from .. import download, files
from ..errors import Failure
from .order import Source


def downloaded(source: Source, cache: Path, check: bool) -> bytes:
    """What has a digest is kept, so that a later run does not depend on upstream."""
    kept = cache / source.sha256
    if source.sha256 and kept.is_file() and files.sha256(kept) == source.sha256:
        return kept.read_bytes()
    data = download.read(source.url, source.sha256)
    if source.sha256 and not check:
        files.write(kept, data, 0o600)
    return data


def text(source: Source, cache: Path, check: bool) -> str:
    try:
        return downloaded(source, cache, check).decode() if source.url else source.text
    except UnicodeDecodeError:
        raise Failure(f"{source.name} is not UTF-8 text.") from None


def unpacked(source: Source, directory: Path) -> str:
    for name, content in source.files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(base64.b64decode(content))
    return str(directory / source.root)
