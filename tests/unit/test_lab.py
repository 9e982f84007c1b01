"""The parts of the lab that need no hosts."""

import hashlib
import json
import shutil
import subprocess
import threading
import urllib.error
import urllib.request
from pathlib import Path

import pytest

from lab import CHECKOUT, cache, file_server, hosts, image_files, inventory, manifests
from lab.layout import Topology, address
from lab.shell import LabError


def test_a_lone_control_plane_host_is_also_the_node() -> None:
    assert Topology(1, 0).groups() == {"kube_control_plane": ["cp1"], "kube_node": ["cp1"]}


def test_etcd_and_spare_hosts_have_groups_of_their_own() -> None:
    groups = inventory.hosts(Topology(1, 1, etcd=1, spare=1))["all"]["children"]
    assert {name: list(group["hosts"]) for name, group in groups.items()} == {
        "kube_control_plane": ["cp1"],
        "kube_node": ["w1"],
        "etcd": ["etcd1"],
        "spare": ["spare1"],
    }


def test_the_largest_lab_has_distinct_addresses_below_the_free_range() -> None:
    names = Topology(9, 99, 9, 9).hosts()
    octets = {int(address(host).removeprefix("10.77.0.")) for host in names}
    assert len(octets) == len(names) == 126
    assert octets <= set(range(2, 200))


def test_hosts_need_room_beyond_the_share_at_which_kubelets_evict(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(shutil, "disk_usage", lambda _: (200 << 30, 0, 35 << 30))
    hosts.require_room(5)
    with pytest.raises(LabError, match=r"has 35\.0 GiB free, and the lab needs 36\.0"):
        hosts.require_room(6)


@pytest.mark.parametrize(("counts", "option"), [((0, 2), "--control-planes is 0"), ((3, 100), "--workers is 100")])
def test_a_count_out_of_range_names_its_option(counts: tuple[int, int], option: str) -> None:
    with pytest.raises(LabError, match=option):
        Topology(*counts)


@pytest.mark.parametrize("name", ["", "cp", "cp0", "cp10", "node1", "../w1"])
def test_other_names_have_no_address(name: str) -> None:
    with pytest.raises(LabError):
        address(name)


def test_an_entry_is_built_once_and_a_failed_build_is_not_kept(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(cache, "ROOT", tmp_path)

    def fail(target: Path) -> None:
        (target / "half").touch()
        raise LabError("interrupted")

    with pytest.raises(LabError):
        cache.entry("thing", 1, fail)
    built = cache.entry("thing", 1, lambda target: (target / "whole").touch())
    assert [path.name for path in built.iterdir()] == ["whole"]
    assert cache.entry("thing", 1, fail) == built
    assert cache.entry("thing", 2, lambda target: None) != built


def test_the_first_directory_with_a_file_serves_it(tmp_path: Path) -> None:
    for path in ("first/both", "second/both", "second/one"):
        (tmp_path / path).parent.mkdir(exist_ok=True)
        (tmp_path / path).write_text(path)
    with file_server.server("127.0.0.1", 0, [str(tmp_path / "first"), str(tmp_path / "second")]) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()

        def get(name: str) -> bytes:
            with urllib.request.urlopen(f"http://127.0.0.1:{server.server_port}/{name}") as response:
                return bytes(response.read())

        assert (get("both"), get("one")) == (b"first/both", b"second/one")
        with pytest.raises(urllib.error.HTTPError, match="404"):
            get("neither")
        server.shutdown()


def test_manifests_are_downloaded_by_their_digests(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(cache, "ROOT", tmp_path / "cache")
    (tmp_path / "a.yml").write_text("kind: A")
    with file_server.server("127.0.0.1", 0, [str(tmp_path)]) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        place = f"127.0.0.1:{server.server_port}/a.yml"
        tree = manifests.downloaded({f"http://{place}": hashlib.sha256(b"kind: A").hexdigest()})
        assert (tree / place).read_text() == "kind: A"
        with pytest.raises(manifests.Unavailable, match=r"has the checksum .* Set LAB_UPSTREAM_FILES"):
            manifests.downloaded({f"http://{place}": "0" * 64})
        server.shutdown()


def test_the_manifests_that_tests_read_are_the_pinned_ones() -> None:
    for url, digest in manifests.pinned().items():
        content = (manifests.directory() / url.removeprefix("https://")).read_bytes()
        assert hashlib.sha256(content).hexdigest() == digest


def layout_of(directory: Path, *annotations: dict[str, str]) -> Path:
    directory.mkdir(parents=True)
    (directory / "index.json").write_text(json.dumps({"manifests": [{"annotations": each} for each in annotations]}))
    return directory


def test_given_images_are_found_in_layouts_and_archives_by_their_names(tmp_path: Path) -> None:
    containerd, oci = image_files.NAMES
    given = tmp_path / "given"
    both = layout_of(given / "both", {containerd: "ghcr.io/a/b:v1", oci: "v1"}, {oci: "nginx:1"})
    shutil.make_archive(str(given / "c"), "gztar", layout_of(tmp_path / "c", {oci: "localhost:5000/c"}))
    (tmp_path / "d").mkdir()
    (tmp_path / "d/manifest.json").write_text(json.dumps([{"RepoTags": ["quay.io/d:1", "quay.io/d:2"]}]))
    shutil.make_archive(str(given / "d"), "tar", tmp_path / "d")
    (given / "README").touch()
    names = [("a/b:v1",), ("library/nginx:1",), ("c:latest",), ("d:1", "d:2")]
    assert [image.names for image in image_files.find(given)] == names
    assert [image.names for image in image_files.find(both)] == names[:2]


def test_images_that_cannot_be_served_are_refused_by_name(tmp_path: Path) -> None:
    with pytest.raises(LabError, match="not a directory"):
        image_files.find(tmp_path / "missing")
    with pytest.raises(LabError, match="holds no OCI layout"):
        image_files.find(tmp_path)
    with pytest.raises(LabError, match="does not say its name"):
        image_files.find(layout_of(tmp_path / "tagged", {image_files.NAMES[1]: "v1"}))
    (tmp_path / "a.tar").write_text("cut short")
    with pytest.raises(LabError, match=r"a\.tar is damaged"):
        image_files.find(tmp_path)


def test_every_file_of_tests_is_in_one_area() -> None:
    planned = subprocess.check_output(["make", "--dry-run", "test-all"], cwd=CHECKOUT, text=True)
    named = [path for line in planned.splitlines() if "pytest" in line for path in line.split()[1:]]
    on_hosts = [str(path.relative_to(CHECKOUT)) for path in CHECKOUT.glob("tests/cluster/test_*.py")]
    assert sorted(path for path in named if path.startswith("tests/")) == sorted(
        [*on_hosts, "tests/modules", "tests/unit"]
    )
