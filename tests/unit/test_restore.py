"""The decisions of etcd_restore."""

from dataclasses import asdict, replace
from datetime import UTC, datetime
from functools import partial
from types import SimpleNamespace

import pytest

from ansible_collections.keelson.k8s.plugins.module_utils.backup import labels
from ansible_collections.keelson.k8s.plugins.module_utils.errors import Failure
from ansible_collections.keelson.k8s.plugins.plugin_utils.checks import checklist
from ansible_collections.keelson.k8s.plugins.plugin_utils.cluster import fencing, unfinished_restore
from ansible_collections.keelson.k8s.plugins.plugin_utils.cluster.survey import Survey
from ansible_collections.keelson.k8s.plugins.plugin_utils.operations.restore import (
    data_versions,
    replacement,
    safety,
    sources,
)
from ansible_collections.keelson.k8s.plugins.plugin_utils.problems import Problems
from ansible_collections.keelson.k8s.plugins.plugin_utils.variables import Variables
from tests.unit.fleet import SERVERS, Fleet, running


@pytest.fixture
def fleet(tmp_path):
    made = running(kube_cluster_name="lab")
    made.settings["etcd_backup_store"] = str(tmp_path)
    return made


def survey(fleet, **given):
    problems = Problems()
    cluster = fleet.cluster(problems)
    variables = SimpleNamespace(raw=given, value=given.get, typed=set(given))
    variables.given = partial(Variables.given, variables)
    return Survey(cluster, problems, variables, any(seen and seen.record for seen in fleet.seen.values()))


def asked(fleet, limit=None, **given):
    found = data_versions.set_aside(survey(fleet, **{"confirm": "lab", **given}))
    request = safety.read(found, limit or fleet.seen)
    safety.check(found, request)
    return found, request


def looked(found, error="", **held):
    return {
        host.name: {
            "held": list(map(asdict, held.get(host.name, ()))),
            "stored": [],
            "store_error": error,
            "revision": 7,
        }
        for host in found.cluster.hosts
        if host.is_server and host.in_reach
    }


def label(record, day, generation=0):
    file = labels.file_name(record.name, datetime(2030, 1, day, tzinfo=UTC), False)
    return labels.Label(file, record.id, record.name, generation, record.versions, 1, 1, "", True)


def planned(fleet, made_from, held=(), **given):
    found, request = asked(fleet, **given)
    seed = next(host.name for host in found.cluster.etcd if host.in_reach)
    opened = {"cluster": made_from and asdict(made_from), "size": 1}
    steps = replacement.fresh(found, request, seed, "the backup", opened, looked(found, **{seed: held})).steps
    return steps, steps["restore_prepare"][seed]["proof"]["intent"]


def begun(fleet, **given):
    _, intent = planned(fleet, fleet.seen["w1"].record, **given)
    fleet.finds(*(name for name in SERVERS if fleet.seen[name]), restore=intent)
    return intent


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"confirm": ""}, "pass -e confirm=lab"),
        ({"confirm": "yes"}, "confirm is yes, but this cluster is lab"),
        ({"limit": SERVERS}, "w1, w2: A restore concerns every host"),
        ({"etcd_restore_from_member": "w1"}, "Choose from cp1, cp2, cp3"),
        ({"etcd_restore_from_member": "cp1"}, "etcd has a quorum"),
        ({"etcd_restore_from_member": "cp1", "etcd_backup": "x"}, "Choose one"),
    ],
)
def test_unsafe_requests_are_refused(fleet, given, words):
    with pytest.raises(Failure, match=words):
        asked(fleet, **given)


def test_each_server_that_cannot_be_stopped_has_to_be_declared(fleet):
    fleet.switch_off("cp2", "w2").finds_part("etcd", "cp1", healthy=False)
    del fleet.groups["cp3"], fleet.seen["cp3"]
    with pytest.raises(Failure, match=r"- cp3: This run cannot stop them.*etcd_restore_fenced=cp2,cp3$"):
        asked(fleet, etcd_restore_fenced="cp2")
    _, intent = planned(fleet, fleet.seen["w1"].record, etcd_restore_fenced="cp2, cp3")
    assert intent["fenced"] == {"cp2": "192.0.2.12", "cp3": "192.0.2.13"}


def test_blank_hosts_take_the_backups_cluster_and_learn_its_old_servers(fleet):
    made_from = replace(fleet.seen["w1"].record, generation=2)
    made_from.versions["kubernetes"] = made_from.versions["kubernetes"].rpartition(".")[0] + ".0"
    blank = Fleet("cp1").add("cp1", address="192.0.2.99")
    with pytest.raises(Failure, match="etcd_restore_fenced=cp1,cp2,cp3"):
        planned(blank, made_from)
    steps, intent = planned(blank, made_from, etcd_restore_fenced=SERVERS)
    record = intent["record"]
    assert (record["id"], record["name"], record["generation"]) == (made_from.id, "lab", 3)
    assert record["versions"] == made_from.versions and record["etcd_token"] != made_from.etcd_token
    assert steps["restore_settle"]["cp1"]["addresses"] == list(made_from.servers.values())


def test_a_second_member_joins_at_once_and_only_hosts_with_servers_are_stopped(fleet):
    steps, _ = planned(fleet.wipe("cp1", "cp2"), fleet.seen["w1"].record)
    assert list(steps["restore_halt"]) == ["cp3"] and list(steps["restore_tidy"]) == ["cp1"]
    ((name, order),) = ((host, own["join"]) for host, own in steps["restore_join"].items())
    assert name == "cp2" and order["endpoints"] == ["https://192.0.2.11:2379"]
    assert order["token"] == steps["restore_adopt"]["cp2"]["record"]["etcd_token"] and "cp2" in order["blank"]


def test_a_backup_that_does_not_fit_the_inventory_or_the_workers_is_refused(fleet):
    record = fleet.seen["w1"].record
    other = replace(record, fixed={**record.fixed, "dns_domain": "other.local"})
    for each in (fleet, Fleet()):
        with pytest.raises(Failure, match=r"dns_domain.*other\.local"):
            planned(each, other)


def test_a_bare_snapshot_needs_hosts_that_remember_the_cluster(fleet):
    assert planned(fleet, None)[1]["record"]["id"] == fleet.seen["w1"].record.id
    with pytest.raises(Failure, match="bare snapshot"):
        planned(Fleet(), None)


def test_the_generation_passes_that_of_every_backup(fleet):
    record = fleet.seen["w1"].record
    assert planned(fleet, record, [label(record, 1, generation=4)])[1]["record"]["generation"] == 5


def test_the_newest_backup_is_opened_where_it_lies_unless_another_is_named(fleet):
    record = fleet.seen["w1"].record
    held = {"cp1": [label(record, 9)], "cp2": [label(record, 2, 1)], "cp3": [label(replace(record, id="x"), 9, 5)]}
    for given, seed in (({"etcd_backup": "Latest"}, "cp2"), ({"etcd_backup": held["cp1"][0].file}, "cp1")):
        found, request = asked(fleet, **given)
        source = sources.choose(found.cluster, request, looked(found, **held), found.problems)
        assert (source.seed.name, source.label) == (seed, held[seed][0])
        assert "restore_collect" not in sources.opening(found.cluster, request, source, found.problems).steps


def test_the_newest_backup_is_taken_unasked_only_if_etcd_has_no_quorum(fleet):
    held = [label(fleet.seen["w1"].record, day) for day in (1, 2)]

    def chosen():
        found, request = asked(fleet)
        return sources.choose(found.cluster, request, looked(found, cp1=held, cp2=held), found.problems).label

    with pytest.raises(Failure, match=f"etcd_backup=latest for {held[1].file}") as stop:
        chosen()
    assert str(stop.value).splitlines()[1:] == [f"- {each.file} (scheduled)" for each in reversed(held)]
    fleet.finds_part("etcd", *SERVERS, healthy=False)
    assert chosen() == held[1]


def test_backups_are_looked_for_only_where_something_can_be_found(fleet):
    def searched():
        found, request = asked(fleet)
        return sources.searches(found.cluster, request)

    fleet.wipe("cp1", "cp2").finds(*SERVERS, lacks_backup_directory=True)
    assert list(searched()) == ["cp3"] and searched()["cp3"]["member"]
    fleet.finds("cp2", lacks_backup_directory=False)
    assert list(searched()) == ["cp2", "cp3"] and searched()["cp2"]["directory"]


def test_an_unreadable_store_does_not_make_an_older_backup_the_newest(fleet):
    fleet.settings.update(etcd_backup_store="store:backups", etcd_backup_rclone_config="[store]\ntype = s3\n")
    fleet.settings["etcd_backup_allow_unencrypted"] = True
    found, request = asked(fleet)
    seen = looked(found, "It is down.", cp1=[label(request.known, 1)])
    with pytest.raises(Failure, match="may hold the newest backup"):
        sources.choose(found.cluster, request, seen, found.problems)


def test_a_rerun_goes_on_with_the_same_restore_and_stops_nothing_new(fleet):
    intent = begun(fleet, etcd_backup="one.tar")
    fleet.finds_record("cp1", **intent["record"])
    found, request = asked(fleet)
    plan = replacement.resumed(found, request, request.resumed)
    assert plan.steps["restore_begin"]["cp2"]["intent"] == intent and list(plan.steps["restore_halt"]) == ["cp2", "cp3"]
    assert asked(fleet, etcd_backup="one.tar")[1].resumed
    assert not asked(fleet, etcd_backup="two.tar")[1].resumed
    assert planned(fleet, request.known, etcd_backup="two.tar")[1]["record"]["generation"] == 2


def test_a_restore_whose_seed_is_lost_does_not_turn_to_another_backup_by_itself(fleet):
    begun(fleet, etcd_backup="one.tar")
    with pytest.raises(Failure, match=r"Begin anew with -e etcd_backup=one\.tar"):
        asked(fleet.wipe("cp1"))


def test_other_playbooks_refuse_until_the_restore_is_over(fleet):
    intent = begun(fleet)
    found = survey(fleet)
    with pytest.raises(Failure, match=r"not finished.*etcd_restore -e confirm=lab"):
        unfinished_restore.refuse(found.cluster, found.problems)
    # cp3 was away at the end, and still has its note.
    fleet.finds_record("cp1", "cp2", **intent["record"]).finds("cp1", "cp2", restore=None)
    assert unfinished_restore.find(survey(fleet).cluster) is None


@pytest.mark.parametrize("named", [None, "1.35.2", "1.37.0"])
def test_the_backup_from_before_a_failed_upgrade_runs_its_own_versions(fleet, named):
    made_from = replace(fleet.seen["w1"].record)
    made_from = replace(made_from, versions={**made_from.versions, "kubernetes": "1.34.1", "etcd": "3.5.30"})
    fleet.finds_record(*fleet.seen, versions={**made_from.versions, "kubernetes": "1.35.2", "etcd": "3.6.14"})
    fleet.settings["kube_version"] = named
    steps, intent = planned(fleet, made_from)
    assert intent["record"]["versions"] == made_from.versions
    assert "/3.5.30/" in steps["restore_adopt"]["cp1"]["seed"]["etcdutl"]

    found, request = asked(fleet.finds(*SERVERS, restore=intent))
    versions = replacement.resumed(found, request, request.resumed).facts["versions"]
    assert versions == {"kube_version": "1.34.1", "etcd_version": "3.5.30"} and not found.problems.errors


def test_within_the_backups_minor_the_inventorys_patch_counts_and_then_the_clusters(fleet):
    versions = fleet.seen["w1"].record.versions
    made_from = replace(fleet.seen["w1"].record, versions={**versions, "kubernetes": "1.34.1"})
    fleet.finds_record(*fleet.seen, versions={**versions, "kubernetes": "1.34.2"})
    for named, runs in (("1.34.3", "1.34.3"), (None, "1.34.2"), ("1.35.0", "1.34.2")):
        fleet.settings["kube_version"] = named
        assert planned(fleet, made_from)[1]["record"]["versions"]["kubernetes"] == runs


def test_a_whole_etcd_keeps_its_data_and_a_backup_brings_the_lost_keys(tmp_path):
    fleet = running("cp1", "etcd1", "etcd2", "etcd3", "w1", kube_cluster_name="lab").wipe("cp1")
    fleet.settings["etcd_backup_store"] = str(tmp_path)
    assert fleet.refusal().endswith("-e confirm=lab -e etcd_restore_from_member=etcd1")
    assert "To keep the data, add -e etcd_restore_from_member=etcd1" in asked(fleet)[0].problems.warnings[-1]
    found, request = asked(fleet, etcd_restore_from_member="etcd2")
    assert not found.problems.warnings
    held = label(request.known, 1)
    source = sources.choose(found.cluster, request, looked(found, etcd2=[held]), found.problems)
    order = sources.opening(found.cluster, request, source, found.problems).steps["restore_open"]["etcd2"]
    assert order["survivor"] and order["path"].endswith(held.file)
    with pytest.raises(Failure, match="Choose from etcd1, etcd3"):
        asked(fleet.finds_part("etcd", "etcd2", healthy=False), etcd_restore_from_member="etcd2")


@pytest.mark.parametrize(
    ("settings", "stopped"),
    [
        ({"kube_version": "1.99.0"}, []),
        ({"dns_domain": "other.local"}, []),
        ({"kubelet_max_pods": "many"}, []),
        ({"etcd_backup_recipients": "nobody"}, ["backup"]),
        ({"ip": "192.0.2.200"}, ["backup", "defrag"]),
    ],
)
def test_only_errors_that_concern_it_stop_an_operation_on_etcd(fleet, settings, stopped):
    fleet.settings.update(settings)
    for operation in ("backup", "defrag"):
        found = survey(fleet)
        problems = found.problems
        assert problems.errors
        checklist.run(f"etcd_{operation}", found.cluster, problems)
        assert (bool(problems.errors), bool(problems.warnings)) == (operation in stopped, operation not in stopped)


def after_a_restore_without(fleet, *fenced):
    kept = {name: fleet.seen[name] for name in fenced}
    _, intent = planned(fleet.switch_off(*fenced), fleet.seen["w1"].record, etcd_restore_fenced=list(fenced))
    for name in (name for name, seen in fleet.seen.items() if seen):
        fleet.finds_record(name, **intent["record"])
        fleet.finds(name, etcd=replace(fleet.seen[name].etcd, token=intent["record"]["etcd_token"], members=[]))
    return kept, intent


@pytest.mark.parametrize("variables", [{}, {"ip": "192.0.2.11"}])
def test_a_fenced_server_is_in_no_balancer_until_it_is_back_and_stopped(fleet, variables):
    old, _ = after_a_restore_without(fleet.set("cp1", **variables), "cp1")
    outcome = fleet.plan()
    assert "192.0.2.11" not in outcome.text("w1", "balancer.cfg") + outcome.text("cp2", "backup.json")
    assert "record" not in outcome.work and "fence" not in outcome.work

    fleet.seen.update(old)
    outcome = fleet.plan(limit=["w1"])
    assert "192.0.2.11" not in outcome.text("w1", "balancer.cfg") and "cp1: It has missed a restore" in outcome.warnings

    outcome = fleet.plan()
    assert outcome.work["fence"] == outcome.work["etcd_join"] == outcome.work["control_plane_start"] == ["cp1"]
    assert "192.0.2.11" in outcome.text("w1", "balancer.cfg") and "cp1" in outcome.record.servers


def test_no_api_server_asks_a_fenced_etcd_host():
    fleet = running("cp1", "etcd1", "etcd2", "etcd3", "w1", kube_cluster_name="lab").set("etcd3", ip="192.0.2.14")
    after_a_restore_without(fleet, "etcd3")
    assert "--etcd-servers=https://192.0.2.12:2379,https://192.0.2.13:2379 " in " ".join(
        fleet.plan().text("cp1", "kube-apiserver.service").replace('"', "").split()
    )


def test_a_server_that_is_merely_down_stays_in_the_balancers(fleet):
    after_a_restore_without(fleet)
    assert "192.0.2.11" in fleet.switch_off("cp1").plan().text("w1", "balancer.cfg")


def test_what_a_restore_left_is_cleared_only_once_it_is_over(fleet):
    _, intent = after_a_restore_without(fleet)
    assert fleet.finds("cp1", restore=intent).plan().work["restore_leftovers"] == ["cp1"]
    assert "is not finished" in fleet.finds(*SERVERS, restore=intent).refusal(limit=["cp2"])
    assert not fencing.leftovers(fleet.cluster(Problems()))


def test_a_backup_that_a_killed_attempt_unpacked_is_cleared(fleet):
    assert fleet.finds("cp2", unpacked_backup=True).plan().work == {"restore_leftovers": ["cp2"]}
