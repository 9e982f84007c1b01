"""The operator's files on the controller, read so that they can travel inside the order."""

from __future__ import annotations

import base64
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml
from yaml.composer import Composer, ComposerError

from ...module_utils.addons.order import Source
from ...module_utils.apply import sources
from ...module_utils.apply.objects import dig
from ...module_utils.errors import Failure
from ..settings.kinds import LARGEST_FILE

KUSTOMIZATIONS = ("kustomization.yaml", "kustomization.yml", "Kustomization")
MOST_FILES = 5000


class Loader(yaml.CSafeLoader):
    """Takes what Kubernetes takes: a lone =, as in the enums of CRDs, an impossible date, and any tag."""

    def as_written(self, node: yaml.Node) -> Any:
        if isinstance(node, yaml.MappingNode):
            return self.construct_mapping(node)
        return self.construct_sequence(node) if isinstance(node, yaml.SequenceNode) else node.value


for tag in (None, *(f"tag:yaml.org,2002:{name}" for name in ("value", "merge", "timestamp"))):
    Loader.add_constructor(tag, Loader.as_written)


class RedefiningLoader(Composer, Loader):
    """Slower, but lets an anchor be defined again, as YAML does."""

    def __init__(self, stream: str) -> None:
        Loader.__init__(self, stream)
        Composer.__init__(self)

    def compose_node(self, parent: Any, index: Any) -> Any:
        event: Any = self.peek_event()
        if not isinstance(event, yaml.AliasEvent):
            self.anchors.pop(event.anchor, None)
        return super().compose_node(parent, index)


def manifests(path: Path) -> list[Source]:
    """A file, a kustomization, or the manifests that lie in a directory."""
    if any((path / name).is_file() for name in KUSTOMIZATIONS):
        return [kustomization(path)]
    return [_manifest(each) for each in sources.manifest_files(path)]


def kustomization(path: Path) -> Source:
    if not any((path / name).is_file() for name in KUSTOMIZATIONS):
        raise Failure(f"{path} is no directory with a kustomization.yaml.")
    return _packed(path, _kustomized(path, set()))


def chart(path: Path) -> Source:
    if path.is_dir() and not (path / "Chart.yaml").is_file():
        raise Failure(f"{path} is no chart: it has no Chart.yaml.")
    return _packed(path, _below(path) if path.is_dir() else iter([path]))


def checked(name: str, text: str) -> Source:
    _refuse_strays(name, objects(name, text))
    return Source(name, text=text)


def _manifest(path: Path) -> Source:
    name = str(path)
    text = sources.decoded(name, _read(path))
    if not (found := objects(name, text)):
        raise Failure(sources.holds_nothing(name))
    _refuse_strays(name, found)
    return Source(name, text=text)


def _refuse_strays(name: str, documents: list[Any]) -> None:
    for item in documents:
        if not (isinstance(item, dict) and item.get("apiVersion") and item.get("kind")):
            raise Failure(f"{name} holds something that is no Kubernetes object: it has no apiVersion or no kind.")


def objects(name: str, text: str) -> list[Any]:
    try:
        return sources.json_documents(text) or [item for item in _yaml_documents(text) if item is not None]
    except yaml.MarkedYAMLError as error:
        # Not the error's own text, which quotes the line.
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise Failure(f"{name}{line}: not valid YAML: {error.problem}.") from None
    except (yaml.YAMLError, ValueError):
        raise Failure(f"{name}: not valid YAML: it holds a control character or an impossible number.") from None


def _yaml_documents(text: str) -> list[Any]:
    try:
        return list(yaml.load_all(text, Loader))
    except ComposerError:
        return list(yaml.load_all(text, RedefiningLoader))


def read_text(path: Path) -> str:
    try:
        return _read(path).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise Failure(f"{path} is not UTF-8 text. Save it as that.") from None


def _read(path: Path) -> bytes:
    try:
        with path.open("rb") as stream:
            data = stream.read(LARGEST_FILE + 1)
    except OSError as error:
        raise Failure(f"Cannot read {path}: {error.strerror}.") from None
    if len(data) > LARGEST_FILE:
        raise Failure(f"{path} is larger than the limit of {LARGEST_FILE >> 20} MiB.")
    return data


def _below(directory: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(directory, followlinks=True):
        folders[:] = [name for name in folders if not name.startswith(".")]
        yield from (Path(parent, name) for name in names)


def _kustomized(directory: Path, seen: set[Path]) -> Iterator[Path]:
    """The kustomization and every file that it names, through its bases: nothing else leaves the controller."""
    seen.add(directory)
    for file in (directory / name for name in KUSTOMIZATIONS if (directory / name).is_file()):
        yield file
        documents = objects(str(file), read_text(file))
        # kustomize passes over an empty file, and its objects would be pruned.
        for word in _words([dig(each, "resources") for each in documents]):
            if os.path.isfile(path := directory / word):
                _manifest(path)
        for word in _words(documents):
            # Generators write NAME=PATH.
            path = Path(os.path.normpath(directory / word.rpartition("=")[2]))
            if os.path.isdir(path) and path not in seen:
                yield from _kustomized(path, seen)
            elif os.path.isfile(path) and path.is_relative_to(directory):
                yield path


def _words(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    for inner in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _words(inner)


def _packed(root: Path, paths: Iterator[Path]) -> Source:
    contents: dict[Path, bytes] = {}
    size = 0
    for path in paths:
        contents[path] = _read(path)
        size += len(contents[path])
        if size > LARGEST_FILE or len(contents) > MOST_FILES:
            raise Failure(f"{root} is larger than the limit of {LARGEST_FILE >> 20} MiB or {MOST_FILES} files.")
    top = os.path.commonpath([path.parent for path in contents])
    files = {str(path.relative_to(top)): base64.b64encode(data).decode() for path, data in contents.items()}
    return Source(str(root), files=files, root=str(root.relative_to(top)))
