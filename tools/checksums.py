"""Pin the checksums that upstream publishes, in the catalogue's table."""

import argparse
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ansible_collections.keelson.k8s.plugins.module_utils import download, files
from ansible_collections.keelson.k8s.plugins.module_utils.errors import Failure
from ansible_collections.keelson.k8s.plugins.plugin_utils import catalogue
from ansible_collections.keelson.k8s.plugins.plugin_utils.settings.core import Settings
from lab.layout import MIRROR_URL

# A file's name in the catalogue, its version and its architecture.
Row = tuple[str, ...]
COMPONENTS = list(dict.fromkeys(source.component for source in catalogue.SOURCES.values()))
ARCHITECTURES = list(catalogue.ARCHITECTURES.values())
SIDE_BY_SIDE = 8


def releases(words: Sequence[str]) -> list[tuple[str, str]]:
    """Components and their versions. Without words, all that the catalogue has as a default."""
    if not words:
        groups = [{"kubernetes": catalogue.DEFAULT_KUBERNETES}, catalogue.TOOLS, *catalogue.COMPANIONS.values()]
        return [(name, version) for group in groups for name, version in group.items() if name in COMPONENTS]
    found = []
    for word in filter(None, re.split(r"[\s,]+", " ".join(words))):
        # The settings' names serve too.
        match = re.fullmatch(r"([a-z]+)(?:_version)?=v?(\d+\.\d+\.\d+)", word.lower())
        if not match or (name := {"kube": "kubernetes"}.get(match[1], match[1])) not in COMPONENTS:
            raise Failure(f"Cannot read {word!r}. Write NAME=X.Y.Z, where NAME is one of {', '.join(COMPONENTS)}.")
        found.append((name, match[2]))
    return found


def published(wanted: Iterable[tuple[str, str]], architectures: Sequence[str], mirror: str) -> dict[Row, str]:
    settings = Settings(download_mirror=mirror or None)
    rows = {
        (name, version, arch): catalogue.download(name, version, arch, settings)
        for component, version in wanted
        for name, source in catalogue.SOURCES.items()
        if source.component == component
        for arch in architectures
    }
    with ThreadPoolExecutor(SIDE_BY_SIDE) as pool:
        urls = [each.checksum_url for each in rows.values()]
        names = [each.upstream.rpartition("/")[2] for each in rows.values()]
        return dict(zip(rows, pool.map(download.published_checksum, urls, names), strict=True))


def rewrite(table: Path, found: Mapping[Row, str]) -> list[Row]:
    """Returns the new rows. Old ones stay, as clusters may still run those versions."""
    pinned = catalogue.pinned(table)
    if differing := [" ".join(row) for row in found if pinned.get(row, found[row]) != found[row]]:
        raise Failure(
            f"The published checksum differs from the pinned one for {', '.join(differing)}. A release should never "
            f"change, so find out why. To accept the new one, delete its row from {table}."
        )
    merged, order = {**pinned, **found}, list(catalogue.SOURCES)
    rows = sorted(merged, key=lambda row: (order.index(row[0]), catalogue.numbers(row[1]), row[2]))
    lines = [table.read_text().splitlines()[0], *("\t".join((*row, merged[row])) for row in rows)]
    files.write(table, "".join(f"{line}\n" for line in lines).encode(), 0o644)
    catalogue.pinned.cache_clear()
    return [row for row in rows if row not in pinned]


def main(words: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(prog="make catalogue", description=__doc__)
    parser.add_argument("versions", nargs="*", metavar="NAME=X.Y.Z", help="default: the catalogue's defaults")
    parser.add_argument("--mirror", default="", metavar="URL", help="laid out as for download_mirror")
    parser.add_argument("--architecture", choices=ARCHITECTURES, help="default: both")
    parser.add_argument("--table", type=Path, default=catalogue.CHECKSUMS, metavar="FILE", help="a copy to rewrite")
    given = parser.parse_args(words)
    mirror = given.mirror.rstrip("/")
    if not given.table.is_file():
        raise Failure(f"--table is {given.table}, which is no file. Copy {catalogue.CHECKSUMS} there.")
    if mirror.startswith(MIRROR_URL) and given.table.samefile(catalogue.CHECKSUMS):
        raise Failure(
            "The lab's files are not upstream's, and must not be pinned. Try it on a copy, with --table FILE."
        )
    found = published(releases(given.versions), [given.architecture] if given.architecture else ARCHITECTURES, mirror)
    added = rewrite(given.table, found)
    for row in added:
        print("Pinned", *row)
    print(f"{len(added)} new, and {len(found) - len(added)} as they were pinned, in {given.table}.")


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except Failure as error:
        sys.exit(f"catalogue: Nothing was written. {error}")
