"""Read the sources of an order, or put them where kubectl and Helm can."""

from __future__ import annotations

import base64
import tempfile
from pathlib import Path

from .. import download, files
from ..apply import converge
from ..apply.kubectl import Kubectl
from ..apply.sources import Sourced, decoded
from ..errors import Failure
from .order import Source, Step


def objects(kubectl: Kubectl, step: Step, cache: Path, check: bool) -> list[Sourced]:
    """Those of a step that is no release: downloaded, built and patched. Needs no cluster."""
    with tempfile.TemporaryDirectory(prefix="keelson-") as scratch:
        trees = [each for each in step.sources if each.files]
        names = {unpacked(each, Path(scratch, f"{number}.tree")): each.name for number, each in enumerate(trees)}
        request = converge.Request(
            definitions=step.definitions,
            texts=[{"name": each.name, "text": text(each, cache, check)} for each in step.sources if not each.files],
            kustomize=list(names),
            patches=step.patches,
            images=step.images,
            namespace=step.namespace or None,
        )
        try:
            return [(names.get(source, source), item) for source, item in converge.read(kubectl, request)]
        except Failure as error:
            message = str(error)
    for directory, name in names.items():
        message = message.replace(directory, name)
    raise Failure(message)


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
    return decoded(source.name, downloaded(source, cache, check)) if source.url else source.text


def unpacked(source: Source, directory: Path) -> str:
    for name, content in source.files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(base64.b64decode(content))
    return str(directory / source.root)
