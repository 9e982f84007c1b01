"""The operator's files on the controller, read so that they can travel inside the order."""

from __future__ import annotations

import base64
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from ...module_utils.addons.order import Source
from ...module_utils.errors import Failure
from ..settings.kinds import LARGEST_FILE

KUSTOMIZATIONS = ("kustomization.yaml", "kustomization.yml", "Kustomization")
MOST_FILES = 5000


class Loader(yaml.CSafeLoader):
    """Reads a lone = as text, as Kubernetes does. CRDs have it among their enums."""


Loader.add_constructor("tag:yaml.org,2002:value", lambda loader, node: "=")


def manifests(path: Path) -> list[Source]:
    """A file, a kustomization, or the manifests that lie in a directory."""
    if any((path / name).is_file() for name in KUSTOMIZATIONS):
        return [kustomization(path)]
    inside = sorted(each for each in path.glob("*") if each.suffix.lower() in (".yaml", ".yml", ".json"))
    if path.is_dir() and not inside:
        raise Failure(f"{path} holds no .yaml, .yml or .json file.")
    return [checked(str(each), read_text(each)) for each in inside or [path]]


def kustomization(path: Path) -> Source:
    if not any((path / name).is_file() for name in KUSTOMIZATIONS):
        raise Failure(f"{path} is no directory with a kustomization.yaml.")
    return _packed(path, _kustomized(path, set()))


def chart(path: Path) -> Source:
    if path.is_dir() and not (path / "Chart.yaml").is_file():
        raise Failure(f"{path} is no chart: it has no Chart.yaml.")
    return _packed(path, _below(path) if path.is_dir() else iter([path]))


def checked(name: str, text: str) -> Source:
    for item in objects(name, text):
        if not (isinstance(item, dict) and item.get("apiVersion") and item.get("kind")):
            raise Failure(f"{name} holds something that is no Kubernetes object: it has no apiVersion or no kind.")
    return Source(name, text=text)


def objects(name: str, text: str) -> list[Any]:
    try:
        return [item for item in yaml.load_all(text, Loader) if item is not None]
    except yaml.MarkedYAMLError as error:
        # Not the error's own text, which quotes the line.
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise Failure(f"{name}{line}: not valid YAML: {error.problem}.") from None
    except (yaml.YAMLError, ValueError):
        raise Failure(f"{name}: not valid YAML: it holds a control character or an impossible date.") from None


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
        for word in _words(objects(str(file), read_text(file))):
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
