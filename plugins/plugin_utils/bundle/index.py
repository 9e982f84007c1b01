"""What a bundle holds. docs/stored-formats.md gives the format."""

from __future__ import annotations

import functools
import json
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from ...module_utils import files
from ...module_utils.errors import Failure

FORMAT = 1
NAME = "bundle.json"
# Before a path on the controller. An action replaces such a URL with that of a copy on the host.
SCHEME = "bundle:"


@dataclass(frozen=True)
class Entry:
    # Relative to the bundle.
    path: str
    sha256: str


@dataclass(frozen=True)
class Index:
    directory: Path
    # By upstream URL.
    files: dict[str, Entry] = field(default_factory=dict)
    # By architecture, then by name.
    images: dict[str, dict[str, Entry]] = field(default_factory=dict)
    packages: list[str] = field(default_factory=list)

    @property
    def entries(self) -> list[Entry]:
        return [*self.files.values(), *(entry for images in self.images.values() for entry in images.values())]

    def file(self, url: str) -> Entry | None:
        entry = self.files.get(url)
        return entry if entry and self.path(entry).is_file() else None

    def path(self, entry: Entry) -> Path:
        return self.directory / entry.path

    def url(self, entry: Entry) -> str:
        return f"{SCHEME}{self.path(entry)}"

    def is_whole(self, entry: Entry) -> bool:
        return self.path(entry).is_file() and files.sha256(self.path(entry)) == entry.sha256

    def save(self) -> None:
        content = {"format": FORMAT, **{name: value for name, value in asdict(self).items() if name != "directory"}}
        files.write(self.directory / NAME, json.dumps(content, indent=1, sort_keys=True).encode() + b"\n", 0o644)


@functools.cache
def load(directory: str) -> Index:
    path = Path(directory, NAME)
    try:
        stored = json.loads(path.read_bytes())
        if stored["format"] != FORMAT:
            raise Failure(f"{path} has format {stored['format']}, from a newer release of keelson.k8s. Use that.")
        images = {arch: _entries(held) for arch, held in stored["images"].items()}
        return Index(Path(directory), _entries(stored["files"]), images, stored["packages"])
    except OSError as error:
        raise Failure(
            f"bundle_dir is {directory}, which has no bundle: {error.strerror}. Run the playbook bundle."
        ) from None
    except (ValueError, KeyError, TypeError, AttributeError):
        raise Failure(f"{path} is damaged. Delete it, and run the playbook bundle.") from None


def locate(directory: str, url: str) -> tuple[str, str]:
    """The URL and the digest of a file. That it is missing matters only once a host needs it."""
    with suppress(Failure):
        bundle = load(directory)
        if entry := bundle.files.get(url):
            return bundle.url(entry), entry.sha256
    return SCHEME, ""


def _entries(stored: dict[str, dict[str, str]]) -> dict[str, Entry]:
    entries = {name: Entry(**entry) for name, entry in stored.items()}
    if any(Path(entry.path).is_absolute() or ".." in Path(entry.path).parts for entry in entries.values()):
        raise ValueError("a path leads out of the bundle")
    return entries
