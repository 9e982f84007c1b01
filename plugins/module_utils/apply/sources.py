"""Read a request's manifests into checked objects. Hosts have no YAML parser but kubectl."""

from __future__ import annotations

import codecs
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
NO_OBJECTS = "no objects passed to patch"
NOT_BLANK = re.compile(r"\S")
# Put before each text, so that one call parses them all.
DIVIDER = "apiVersion: keelson.k8s/v1\nkind: Divider\nmetadata: {name: divider}\n"


def read(kubectl: Kubectl, request: Request) -> list[Sourced]:
    """Refuses a source without objects: that is how a failed download or a bad template looks, and pruning follows."""
    found = _by_source(kubectl, request)
    if empty := [source for source, items in found if not items]:
        raise Failure(" ".join(map(holds_nothing, dict.fromkeys(empty))))
    return unique(_placed(found, request))


def as_written(kubectl: Kubectl, request: Request) -> list[Sourced]:
    """An object may occur twice, and a source may be empty."""
    return _placed(_by_source(kubectl, request), request)


def holds_nothing(source: str) -> str:
    return f"{source} holds no object. Fill it, or leave it out. To remove what it held, use state: absent."


def _by_source(kubectl: Kubectl, request: Request) -> list[tuple[str, list[Object]]]:
    definitions = [(f"definition {number}", each) for number, each in enumerate(request.definitions, 1)]
    # Through JSON for a copy that is ours to edit.
    found = [
        (name, [json.loads(json.dumps(each, default=str))]) for name, each in definitions if not isinstance(each, str)
    ]
    texts = [(name, decoded(name, each.encode())) for name, each in definitions if isinstance(each, str)]
    texts += _texts(request)
    # As YAML, kubectl would refuse some JSON that it takes as a file of its own.
    streams = [json_documents(text) for _, text in texts]
    parsed = iter(_parse(kubectl, [text for text, stream in zip(texts, streams) if not stream]))
    found += [(name, stream or next(parsed)) for (name, _), stream in zip(texts, streams)]
    for directory in request.kustomize:
        try:
            found.append((str(directory), kubectl.locally(*UNCHANGED, f"--kustomize={directory}")))
        except Refused as error:
            if NO_OBJECTS not in str(error):
                raise Failure(f"Cannot build the kustomization {directory}: {_without_content(error)}") from None
            found.append((str(directory), []))
    return [(name, [item for each in documents for item in _checked(name, each)]) for name, documents in found]


def json_documents(text: str) -> list[Any]:
    """The objects of a text that is JSON, which may have several in a row. Empty for any other text."""
    documents, decoder, position = [], json.JSONDecoder(), 0
    while start := NOT_BLANK.search(text, position):
        if start[0] != "{":
            return []
        try:
            document, position = decoder.raw_decode(text, start.start())
        except ValueError:
            return []
        documents.append(document)
    return documents


def parse_value(kubectl: Kubectl, name: str, text: str) -> Any:
    """Any YAML value. kubectl takes objects only, so it gets one with the value inside."""
    lines = [f"  {line}\n" for line in text.splitlines() if line.rstrip() != "---"]
    try:
        return kubectl.locally(*UNCHANGED, "--filename=-", stdin=f"{DIVIDER}value:\n{''.join(lines)}")[0].get("value")
    except Refused as error:
        raise Failure(f"Cannot parse {name}: {_without_content(error)}") from None


def manifest_files(given: Path) -> list[Path]:
    """The file, or those directly in the directory."""
    if not given.is_dir():
        return [given]
    if inside := sorted(path for path in given.glob("*") if path.suffix.lower() in (".yaml", ".yml", ".json")):
        return inside
    raise Failure(f"{given} holds no .yaml, .yml or .json file.")


def _texts(request: Request) -> Iterator[tuple[str, str]]:
    for given in map(Path, request.files):
        for path in manifest_files(given):
            try:
                with path.open("rb") as stream:
                    yield str(path), decoded(str(path), stream.read(download.LARGEST_TEXT + 1))
            except OSError as error:
                raise Failure(f"Cannot read {path}: {error.strerror}.") from None
    for entry in request.urls:
        url, sha256 = (entry, None) if isinstance(entry, str) else (entry["url"], entry.get("sha256"))
        yield download.shown(url), decoded(download.shown(url), download.read(url, sha256))
    for text in request.texts:
        yield text["name"], decoded(text["name"], text["text"].encode())


def decoded(name: str, data: bytes) -> str:
    if len(data) > download.LARGEST_TEXT:
        raise Failure(f"{name} is larger than the limit of {download.LARGEST_TEXT >> 20} MiB.")
    # As Windows PowerShell saves what is redirected. kubectl reads it too.
    is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        return data.decode("utf-16" if is_wide else "utf-8-sig").replace("\r\n", "\n")
    except UnicodeDecodeError:
        raise Failure(f"{name} is not UTF-8 text. Save it as that.") from None


def _parse(kubectl: Kubectl, texts: Sequence[tuple[str, str]]) -> list[list[Object]]:
    """The documents of each text."""
    if not texts:
        return []
    stream = "".join(f"---\n{DIVIDER}---\n{text.removesuffix(chr(10))}\n" for _, text in texts)
    try:
        items = kubectl.locally(*UNCHANGED, "--filename=-", stdin=stream)
    except Refused as error:
        if len(texts) > 1:
            return [each for text in texts for each in _parse(kubectl, [text])]
        raise Failure(f"Cannot parse {texts[0][0]}: {_without_content(error)}") from None
    found: list[list[Object]] = []
    for item in items:
        if (item.get("apiVersion"), item.get("kind")) == ("keelson.k8s/v1", "Divider"):
            found.append([])
        else:
            found[-1].append(item)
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


def _placed(found: Sequence[tuple[str, list[Object]]], request: Request) -> list[Sourced]:
    items, namespace = [item for _, each in found for item in each], request.namespace or "default"
    custom = {defined_kind(item) for item in items if kind_of(item) == CRD and dig(item, "spec", "scope") == "Cluster"}
    for item in items:
        if (kind_of(item) in custom) if is_custom(item) else (item["kind"] in CLUSTER_KINDS):
            item["metadata"].pop("namespace", None)
        else:
            item["metadata"]["namespace"] = item["metadata"].get("namespace") or namespace
    return [(source, item) for source, each in found for item in each]


def unique(found: Sequence[Sourced]) -> list[Sourced]:
    first: dict[object, Sourced] = {}
    for source, item in found:
        earlier, twin = first.setdefault(key(item), (source, item))
        if twin != item:
            raise Failure(f"{key(item)} is defined differently in {earlier} and in {source}. Keep one, or patch it.")
    return list(first.values())
