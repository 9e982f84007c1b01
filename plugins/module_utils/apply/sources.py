"""Read a request's manifests into checked objects. Hosts have no YAML parser but kubectl."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from .. import download
from ..errors import Failure
from .kubectl import Kubectl, Refused
from .objects import CLUSTER_KINDS, CRD, Object, defined_kind, dig, is_custom, key, kind_of
from .request import Request

# An object, after the name of the file or URL that it came from.
Sourced = tuple[str, Object]

UNCHANGED = ("--type=merge", "--patch={}")
# Put before each text, so that one call parses them all.
DIVIDER = "apiVersion: keelson.k8s/v1\nkind: Divider\nmetadata: {name: divider}\n"


def read(kubectl: Kubectl, request: Request) -> list[Sourced]:
    return _unique(as_written(kubectl, request))


def as_written(kubectl: Kubectl, request: Request) -> list[Sourced]:
    """An object may occur twice."""
    # Through JSON for a copy that is ours to edit.
    documents = [
        (f"definition {number}", json.loads(json.dumps(definition, default=str)))
        for number, definition in enumerate(request.definitions, 1)
    ]
    documents += _parse(kubectl, list(_texts(request)))
    for directory in request.kustomize:
        try:
            documents += [(str(directory), item) for item in kubectl.locally(*UNCHANGED, f"--kustomize={directory}")]
        except Refused as error:
            raise Failure(f"Cannot build the kustomization {directory}: {_without_content(error)}") from None
    found = [(source, item) for source, document in documents for item in _checked(source, document)]
    _place([item for _, item in found], request.namespace or "default")
    return found


def parse_value(kubectl: Kubectl, name: str, text: str) -> Any:
    """Any YAML value. kubectl takes objects only, so it gets one with the value inside."""
    lines = [f"  {line}\n" for line in text.splitlines() if line.rstrip() != "---"]
    try:
        return kubectl.locally(*UNCHANGED, "--filename=-", stdin=f"{DIVIDER}value:\n{''.join(lines)}")[0].get("value")
    except Refused as error:
        raise Failure(f"Cannot parse {name}: {_without_content(error)}") from None


def _texts(request: Request) -> Iterator[tuple[str, str]]:
    for given in map(Path, request.files):
        inside = (path for path in given.glob("*") if path.suffix.lower() in (".yaml", ".yml", ".json"))
        for path in sorted(inside) if given.is_dir() else [given]:
            try:
                with path.open("rb") as stream:
                    yield str(path), _decoded(str(path), stream.read(download.LARGEST_TEXT + 1))
            except OSError as error:
                raise Failure(f"Cannot read {path}: {error.strerror}.") from None
    for entry in request.urls:
        url, sha256 = (entry, None) if isinstance(entry, str) else (entry["url"], entry.get("sha256"))
        yield download.shown(url), _decoded(download.shown(url), download.read(url, sha256))
    for text in request.texts:
        yield text["name"], _decoded(text["name"], text["text"].encode())


def _decoded(name: str, data: bytes) -> str:
    if len(data) > download.LARGEST_TEXT:
        raise Failure(f"{name} is larger than the limit of {download.LARGEST_TEXT >> 20} MiB.")
    try:
        return data.decode("utf-8-sig").replace("\r\n", "\n")
    except UnicodeDecodeError:
        raise Failure(f"{name} is not UTF-8 text. Save it as that.") from None


def _parse(kubectl: Kubectl, texts: Sequence[tuple[str, str]]) -> list[Sourced]:
    if not texts:
        return []
    stream = "".join(f"---\n{DIVIDER}---\n{text.removesuffix(chr(10))}\n" for _, text in texts)
    try:
        items = kubectl.locally(*UNCHANGED, "--filename=-", stdin=stream)
    except Refused as error:
        if len(texts) > 1:
            return [each for text in texts for each in _parse(kubectl, [text])]
        raise Failure(f"Cannot parse {texts[0][0]}: {_without_content(error)}") from None
    names, name, found = (name for name, _ in texts), "", []
    for item in items:
        if (item.get("apiVersion"), item.get("kind")) == ("keelson.k8s/v1", "Divider"):
            name = next(names)
        else:
            found.append((name, item))
    return found


def _without_content(error: Refused) -> str:
    """A parser's complaint, less what it quotes of the document, which may be a Secret."""
    message = re.sub(
        r'error parsing STDIN: |unable to decode "STDIN": |error converting YAML to JSON: ', "", str(error)
    )
    quoting = r"(is missing|unknown anchor|invalid map key|cannot decode|unsupported map key|document separator).*"
    message = re.sub(quoting, r"\1", message, flags=re.DOTALL)
    return re.sub(r"\bline (\d+)", r"line \1 of a document", message)[:1000]


def _checked(source: str, document: Any) -> Iterator[Object]:
    if str(dig(document, "kind")).endswith("List") and isinstance(document.get("items"), list):
        for item in document["items"]:
            yield from _checked(source, item)
        return
    for path in (("kind",), ("apiVersion",), ("metadata", "name")):
        if not isinstance(dig(document, *path), str) or not dig(document, *path):
            raise Failure(f"{source} holds something that is no Kubernetes object: {'.'.join(path)} must be a string.")
    if re.search(r"[/%]|^\.\.?$", document["metadata"]["name"]):
        raise Failure(f"{source}: {document['metadata']['name']!r} cannot be an object's name.")
    for name, shape, word in (("namespace", str, "string"), ("labels", dict, "map"), ("annotations", dict, "map")):
        if not isinstance(document["metadata"].get(name) or shape(), shape):
            raise Failure(f"{source}: metadata.{name} of {document['metadata']['name']} must be a {word}.")
    # What `kubectl get -o yaml` adds. A server refuses some of it, and would ignore the rest.
    for name in ("resourceVersion", "uid", "creationTimestamp", "generation", "managedFields"):
        document["metadata"].pop(name, None)
    yield document


def _place(items: Sequence[Object], namespace: str) -> None:
    custom = {defined_kind(item) for item in items if kind_of(item) == CRD and dig(item, "spec", "scope") == "Cluster"}
    for item in items:
        if (kind_of(item) in custom) if is_custom(item) else (item["kind"] in CLUSTER_KINDS):
            item["metadata"].pop("namespace", None)
        else:
            item["metadata"]["namespace"] = item["metadata"].get("namespace") or namespace


def _unique(found: Sequence[Sourced]) -> list[Sourced]:
    first: dict[object, Sourced] = {}
    for source, item in found:
        earlier, twin = first.setdefault(key(item), (source, item))
        if twin != item:
            raise Failure(f"{key(item)} is defined differently in {earlier} and in {source}. Keep one, or patch it.")
    return list(first.values())
