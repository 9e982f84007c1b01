"""`make catalogue`, against a server that publishes checksums in upstream's three forms."""

import hashlib
import shutil
import threading

import pytest

from ansible_collections.keelson.k8s.plugins.module_utils.errors import Failure
from ansible_collections.keelson.k8s.plugins.plugin_utils import catalogue
from ansible_collections.keelson.k8s.plugins.plugin_utils.settings.core import Settings
from lab import file_server, releases
from tools import checksums


def digest(url):
    return hashlib.sha256(url.encode()).hexdigest()


@pytest.fixture
def table(tmp_path):
    return shutil.copy(catalogue.CHECKSUMS, tmp_path / "checksums.tsv")


@pytest.fixture
def pin(tmp_path, table):
    """Upstream has 9.8.7 of everything, and another runc 1.4.3 than the pinned one."""
    published = [*((name, "9.8.7") for name in catalogue.SOURCES), ("runc", "1.4.3")]
    for each in (catalogue.download(*row, arch, Settings()) for row in published for arch in ("amd64", "arm64")):
        path = tmp_path / each.checksum_url.removeprefix("https://")
        path.parent.mkdir(parents=True, exist_ok=True)
        form = {".sha256": releases.ALONE, ".sha256sum": releases.PAIR}.get(path.suffix, releases.FRAMED)
        with path.open("a") as stream:
            stream.write(form.format(digest=digest(each.upstream), name=each.upstream.rpartition("/")[2]))
    with file_server.server("127.0.0.1", 0, [str(tmp_path)]) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield lambda *words: checksums.main(
            [*words, f"--mirror=http://127.0.0.1:{server.server_port}/", f"--table={table}"]
        )
        server.shutdown()


def test_every_file_of_a_release_is_pinned_for_both_architectures_and_old_rows_stay(pin, table, capsys):
    words = [f"{name}=9.8.7" for name in checksums.COMPONENTS]
    pin(*words)
    new = {
        (name, "9.8.7", arch): digest(source.url.format(version="9.8.7", arch=arch))
        for name, source in catalogue.SOURCES.items()
        for arch in ("amd64", "arm64")
    }
    assert catalogue.pinned(table) == {**catalogue.pinned(), **new}
    written = table.read_text()
    pin(*words)
    assert table.read_text() == written and f"0 new, and {len(new)} as they were" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("word", "said"),
    [
        ("etcd=9.8.6", "Cannot download .*v9.8.6/SHA256SUMS"),
        ("runc=1.4.3", "differs from the pinned one for runc 1.4.3 amd64, runc 1.4.3 arm64"),
        ("kubernetes=1.37", "Write NAME=X.Y.Z"),
        ("coredns=1.14.3", "one of kubernetes, etcd"),
    ],
)
def test_nothing_is_written_if_one_version_is_bad(pin, table, word, said):
    with pytest.raises(Failure, match=said):
        pin("helm=9.8.7", word)
    assert table.read_text() == catalogue.CHECKSUMS.read_text()


def test_versions_are_read_as_people_type_them():
    assert checksums.releases(["Kube_version=v1.37.2,", " helm=4.2.0"]) == [("kubernetes", "1.37.2"), ("helm", "4.2.0")]
    assert {("kubernetes", catalogue.DEFAULT_KUBERNETES), *catalogue.TOOLS.items()} <= set(checksums.releases([]))


def test_the_table_is_as_the_tool_would_write_it(table):
    assert checksums.rewrite(table, {}) == [] and table.read_text() == catalogue.CHECKSUMS.read_text()
