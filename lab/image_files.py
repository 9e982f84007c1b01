"""Images that were made elsewhere: OCI layouts, archives of those, and archives of `docker save`."""

import json
import tarfile
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ansible_collections.keelson.k8s.plugins.plugin_utils.bundle.image_names import full_name
from lab.shell import LabError, run

ARCHIVES = (".tar", ".tar.gz", ".tgz")
NAMES = ("io.containerd.image.name", "org.opencontainers.image.ref.name")
OCI_INDEX, DOCKER_INDEX = "index.json", "manifest.json"


@dataclass(frozen=True)
class ImageFile:
    names: tuple[str, ...]  # repository:tag, without a registry's host
    path: Path
    # Its entry in the layout's index. An archive in Docker's own format has none.
    descriptor: dict[str, Any] | None = None

    def pushable(self, scratch: Path) -> Path:
        """crane pushes a layout or an archive of one image."""
        if not self.descriptor:
            return self.path
        layout = Path(tempfile.mkdtemp(dir=scratch, prefix="image-"))
        if self.path.is_dir():
            (layout / "blobs").symlink_to(self.path / "blobs")
        else:
            run("tar", "--extract", "--file", self.path, "--directory", layout)
        (layout / OCI_INDEX).write_text(json.dumps({"schemaVersion": 2, "manifests": [self.descriptor]}))
        return layout


def find(directory: Path) -> list[ImageFile]:
    """In a layout, or in the layouts and archives that a directory holds."""
    if not directory.is_dir():
        raise LabError(f"--images is {directory}, which is not a directory. Name the one that holds the images.")
    candidates = [directory] if _is_layout(directory) else sorted(directory.iterdir())
    found = [image for path in candidates if _is_layout(path) or path.name.endswith(ARCHIVES) for image in read(path)]
    if not found:
        raise LabError(f"--images is {directory}, which holds no OCI layout and no archive ({', '.join(ARCHIVES)}).")
    return found


def read(path: Path) -> list[ImageFile]:
    path = path.resolve()
    try:
        indexes = _indexes(path)
        if OCI_INDEX in indexes:
            entries = indexes[OCI_INDEX]["manifests"]
            return [ImageFile(_names(path, _annotated(each)), path, each) for each in entries]
        if len(indexes[DOCKER_INDEX]) > 1 or path.suffix != ".tar":
            raise LabError(f"{path} is in Docker's format. Save one image in each archive, and do not compress it.")
        return [ImageFile(_names(path, indexes[DOCKER_INDEX][0]["RepoTags"] or []), path)]
    except (OSError, EOFError, ValueError, LookupError, TypeError, tarfile.TarError):
        raise LabError(f"{path} is damaged, or is neither an OCI layout nor an archive of images.") from None


def _is_layout(path: Path) -> bool:
    return (path / OCI_INDEX).is_file()


def _indexes(path: Path) -> dict[str, Any]:
    if path.is_dir():
        return {OCI_INDEX: json.loads((path / OCI_INDEX).read_bytes())}
    with tarfile.open(path) as archive:
        return {
            name: json.load(stream)
            for member in archive
            if (name := member.name.removeprefix("./")) in (OCI_INDEX, DOCKER_INDEX)
            and (stream := archive.extractfile(member))
        }


def _annotated(descriptor: dict[str, Any]) -> list[str]:
    """Many tools put only a tag into the second annotation."""
    given = (descriptor.get("annotations", {}).get(key, "") for key in NAMES)
    return [name for name in given if "/" in name or ":" in name][:1]


def _names(path: Path, given: list[str]) -> tuple[str, ...]:
    if not given:
        raise LabError(
            f"An image in {path} does not say its name. Save it with one, as `crane pull NAME FILE.tar` does, "
            f"or give it the annotation {NAMES[0]}."
        )
    return tuple(full_name(name).partition("/")[2] for name in given)
