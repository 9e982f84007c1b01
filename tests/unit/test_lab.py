"""The parts of the lab that need no hosts."""

import threading
import urllib.error
import urllib.request
from pathlib import Path

import pytest

from lab import cache, file_server, inventory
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
    hosts = Topology(9, 99, 9, 9).hosts()
    octets = {int(address(host).removeprefix("10.77.0.")) for host in hosts}
    assert len(octets) == len(hosts) == 126
    assert octets <= set(range(2, 200))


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
