"""What a host makes of records that are missing, empty or cut short."""

import random

import pytest

from ansible_collections.keelson.k8s.plugins.module_utils import layout, record
from ansible_collections.keelson.k8s.plugins.module_utils.host import part, unit_files
from ansible_collections.keelson.k8s.plugins.plugin_utils.components import formats
from tests.unit.fleet import Fleet

DAMAGES = {
    "missing": lambda path: path.unlink(),
    "empty": lambda path: path.write_bytes(b""),
    "cut short": lambda path: path.write_bytes(path.read_bytes()[:20]),
    "zeroed": lambda path: path.write_bytes(bytes(path.stat().st_size)),
}
EXTERNAL = {
    "etcd_external_endpoints": ["https://etcd.example.com:2379"],
    **{f"etcd_external_{name}": f"/etc/their pki/{name}" for name in ("ca", "certificate", "key")},
}


@pytest.fixture
def host(tmp_path, monkeypatch):
    monkeypatch.setattr(layout, "PART_RECORDS", str(tmp_path / "parts"))
    return tmp_path


@pytest.mark.parametrize("damage", DAMAGES)
def test_a_damaged_record_is_unknown(tmp_path, damage):
    record.store(path := tmp_path / "record.json", {"purpose": "maintenance"})
    DAMAGES[damage](path)
    assert record.read_stored(path) is None


@pytest.mark.parametrize("damage", DAMAGES)
@pytest.mark.parametrize("settings", [{"etcd_data_dir": "/srv/etcd-data", "kube_apiserver_port": 443}, EXTERNAL])
def test_a_daemon_whose_record_is_lost_is_known_by_its_unit(host, monkeypatch, damage, settings):
    outcome = Fleet("cp1").plan(**settings)
    parts = [each for own in outcome.plan.parts["cp1"].values() for each in own if each.name in part.DAEMONS]
    monkeypatch.setattr(layout, "UNITS", str(host))
    for each in parts:
        (host / each.service.unit).write_text(outcome.text("cp1", each.service.unit))
        part.remember(each)
        DAMAGES[damage](host / f"parts/{each.name}.json")

    found = part.all_recorded()
    assert found.keys() == {each.name for each in parts} >= {"kube-apiserver", "kubelet", "containerd", "balancer"}
    for each in parts:
        salvage, facts = found[each.name], {**each.facts, part.SHAPED_BY: None, "root": None}
        assert salvage.facts == {part.SALVAGED: True, **{name: value for name, value in facts.items() if value}}
        assert (salvage.service.unit, salvage.service.watch) == (each.service.unit, each.service.watch)
        assert [download.directory for download in salvage.downloads] == [d.directory for d in each.downloads[:1]]
        assert each.name not in ("etcd", "kube-apiserver") or salvage.service.probe == each.service.probe


def test_another_installers_unit_is_not_taken_for_ours(host, monkeypatch):
    monkeypatch.setattr(layout, "UNITS", str(host))
    (host / "etcd.service").write_text("[Service]\nExecStart=/usr/bin/etcd\n")
    assert part.all_recorded() == {}


def test_any_command_line_reads_back_as_it_was_written():
    chance = random.Random(0)
    for _ in range(300):
        words = ["".join(chance.choices('ax0 "\\\n\t%$=é', k=chance.randrange(6))) for _ in range(3)]
        unit = f"ExecStartPre=/bin/true\nExecStart={formats.command('/bin/x', *words)}\nUser=a\n"
        assert unit_files.commands(unit) == [["/bin/x", *words]]
