from dataclasses import replace

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from ansible_collections.keelson.k8s.plugins.module_utils.errors import Failure
from ansible_collections.keelson.k8s.plugins.module_utils.host.observation import EtcdState
from ansible_collections.keelson.k8s.plugins.module_utils.record import FORMED, FORMING
from tests.unit.fleet import EVERYONE, SERVERS, Fleet, running

PEER = {name: f"https://192.0.2.{11 + number}:2380" for number, name in enumerate(SERVERS)}
RETUNED = {"etcd_snapshot_count": 5000}
MISHAPS = {
    "none": lambda fleet, name: fleet,
    "wiped": Fleet.wipe,
    "off": Fleet.switch_off,
    "emptied": lambda fleet, name: fleet.finds(name, etcd=EtcdState()),
    "forming": lambda fleet, name: fleet.finds_record(name, state=FORMING, revision=99),
    "of a failed attempt": lambda fleet, name: fleet.finds_record(name, state=FORMING, id="feed", generation=9),
}


def emptied(fleet, *names):
    return fleet.finds(*names, etcd=EtcdState()).finds_part("etcd", *names, running=False, healthy=False)


def with_members(fleet, members):
    for name in SERVERS:
        fleet.finds(name, etcd=replace(fleet.seen[name].etcd, members=members))
    return fleet


def test_all_members_bootstrap_together():
    orders = Fleet().plan().steps["etcd_bootstrap"]
    assert {name: order["first_members"] for name, order in orders.items()} == dict.fromkeys(SERVERS, PEER)
    assert len({order["token"] for order in orders.values()}) == 1


def test_an_etcd_group_takes_etcd_off_the_control_plane():
    outcome = Fleet("etcd1", "etcd2", "etcd3", "cp1").plan()
    assert outcome.work["etcd_bootstrap"] == ["etcd1", "etcd2", "etcd3"]
    assert outcome.work["node_start"] == outcome.work["containerd_start"] == ["cp1"]
    servers = ",".join(f"https://192.0.2.{number}:2379" for number in (11, 12, 13))
    assert f"--etcd-servers={servers}" in outcome.text("cp1", "kube-apiserver.service")


def test_nothing_is_bootstrapped_while_a_server_is_away_or_outside_the_limit():
    assert Fleet().switch_off("cp3").refusal().startswith("cp3: A new cluster is bootstrapped only when")
    assert Fleet().refusal(limit=["cp1", "w1"]).startswith("cp2, cp3: A new cluster")


@settings(derandomize=True, max_examples=30, deadline=None, database=None)
@given(st.lists(st.sampled_from(sorted(MISHAPS)), min_size=5, max_size=5), st.sets(st.sampled_from(EVERYONE)))
@example(["wiped", "wiped", "wiped", "wiped", "none"], set(SERVERS))
@example(["wiped"] * 5, set())
def test_nothing_is_bootstrapped_and_no_key_made_while_a_host_says_formed(mishaps, limit):
    fleet = running()
    for name, mishap in zip(EVERYONE, mishaps, strict=True):
        MISHAPS[mishap](fleet, name)
    answering = {name for name, seen in fleet.seen.items() if seen}
    if not answering.intersection(limit or EVERYONE):
        return
    try:
        steps = fleet.plan(limit=limit).steps
    except Failure:
        steps = {}
    formed = any(seen and seen.record and seen.record.state == FORMED for seen in fleet.seen.values())
    may_found = not formed and answering.intersection(limit or EVERYONE).issuperset(SERVERS)
    assert ("etcd_bootstrap" in steps) == may_found
    assert may_found or not any(offer["make"] for offer in steps.get("keys_offer", {}).values())


def test_with_only_workers_left_the_remedy_is_a_restore():
    error = running().wipe(*SERVERS).refusal()
    assert "no etcd host that answers holds its data" in error and "etcd_restore -e confirm=k8s-" in error


def test_no_unit_can_bootstrap_a_cluster_by_itself():
    unit = Fleet().plan().text("cp1", "etcd.service")
    assert "initial-cluster" not in unit and "member/wal" in unit and 'RequiresMountsFor="/var/lib/etcd"' in unit


def test_an_emptied_member_is_removed_and_added_again():
    outcome = emptied(running(), "cp1").plan()
    assert outcome.work == {"etcd_join": ["cp1"]}
    order = outcome.steps["etcd_join"]["cp1"]
    assert (order["first_members"], order["blank"]) == ({}, ["cp1", PEER["cp1"]])
    assert order["endpoints"] == ["https://192.0.2.12:2379", "https://192.0.2.13:2379"]


def test_a_blank_host_that_sorts_first_joins_and_restarts_nothing():
    fleet = running()
    outcome = fleet.add("cp0").plan()
    assert outcome.record.id == fleet.seen["cp1"].record.id
    assert outcome.work["etcd_join"] == ["cp0"]
    assert not [step for step in outcome.work if step.endswith(("_roll", "_bootstrap"))]


def test_data_from_before_a_restore_counts_as_none():
    fleet = running()
    fleet.finds("cp2", etcd=replace(fleet.seen["cp2"].etcd, token="undone"))
    assert fleet.plan().steps["etcd_join"]["cp2"]["blank"] == ["cp2", PEER["cp2"]]


def test_a_member_that_was_removed_joins_again():
    fleet = running().finds_part("etcd", "cp3", running=False, healthy=False)
    assert with_members(fleet, fleet.seen["cp1"].etcd.members[:2]).plan().work["etcd_join"] == ["cp3"]


def test_an_interrupted_join_keeps_the_learners_data():
    fleet = running().finds_part("etcd", "cp3", healthy=False)
    members = [{**member, "is_learner": member["name"] == "cp3"} for member in fleet.seen["cp1"].etcd.members]
    order = with_members(fleet, members).plan().steps["etcd_join"]["cp3"]
    assert order["blank"] == [] and "https://192.0.2.13:2379" not in order["endpoints"]


def test_without_quorum_the_remedy_names_the_survivor():
    fleet = running().finds_part("etcd", "cp3", healthy=False)
    error = emptied(fleet, "cp1").switch_off("cp2").refusal()
    assert "Bring back cp2" in error and "etcd_restore_from_member=cp3" in error


def test_members_that_are_all_stopped_start_together():
    fleet = with_members(running(), []).finds_part("etcd", *SERVERS, running=False, healthy=False)
    assert fleet.plan().work == {"etcd_start": SERVERS}


def test_the_sick_are_mended_then_the_blank_join_then_the_healthy_restart():
    fleet = running("cp1", "cp2", "cp3", "cp4", "cp5").finds_part("etcd", "cp5", healthy=False)
    assert emptied(fleet, "cp3").plan(**RETUNED).plan.plays["etcd_rolling"] == ["cp5", "cp3", "cp1", "cp2", "cp4"]


def test_a_member_restarts_only_while_the_rest_keep_quorum():
    gate = running().switch_off("cp3").plan(**RETUNED).steps["etcd_roll"]["cp1"]["gates"]["etcd"]
    assert (list(gate["peers"]), gate["needed"]) == (["cp2", "cp3"], 2)


def test_a_lone_member_restarts_with_the_outage_announced():
    outcome = running("cp1").plan(**RETUNED)
    assert outcome.steps["etcd_roll"]["cp1"]["gates"] == {} and "the API will pause" in outcome.warnings


def test_no_member_joins_while_the_inventory_lacks_one():
    fleet = running().switch_off("cp1")
    del fleet.groups["cp1"]
    assert "remove_node -e node=cp1" in fleet.add("cp4").refusal()


def test_a_member_whose_host_has_left_the_group_is_reported_and_kept():
    fleet = running().switch_off("cp1")
    fleet.groups["cp1"] = frozenset(["kube_node"])
    outcome = fleet.add("cp4").plan()
    assert f"cp1 at {PEER['cp1']} is no longer in the group" in outcome.warnings
    assert PEER["cp1"] not in outcome.steps["etcd_join"]["cp4"]["blank"]


def test_a_joiner_does_not_remove_the_one_that_joined_before_it():
    orders = running().add("cp4").add("cp5").plan().steps["etcd_join"]
    assert list(orders) == ["cp4", "cp5"]
    assert "cp5" in orders["cp4"]["blank"] and "cp4" not in orders["cp5"]["blank"]


def test_a_new_etcd_group_without_the_members_is_no_reason_to_restore():
    with pytest.raises(Failure, match="cp1, cp2, cp3: It is a member of etcd") as refusal:
        running().add("etcd1").plan()
    assert "restore" not in str(refusal.value)


def test_members_that_are_all_sick_are_mended_together():
    fleet = running().finds_part("etcd", *SERVERS, healthy=False, certificates_due=True)
    assert fleet.plan().work == {"etcd_start": list(SERVERS)}


def test_nothing_is_bootstrapped_while_no_worker_answers():
    with pytest.raises(Failure, match="No worker answers"):
        Fleet("cp1", "w1").switch_off("w1").plan()


def test_a_full_quota_is_named_with_its_remedy_and_can_still_be_raised():
    fleet = running()
    assert "NOSPACE" not in fleet.plan().warnings
    outcome = fleet.finds("cp2", etcd=replace(fleet.seen["cp2"].etcd, is_full=True)).plan(
        etcd_quota_backend_bytes=1 << 33
    )
    assert "NOSPACE" in outcome.warnings and "keelson.k8s.etcd_defrag" in outcome.warnings
    assert len(outcome.work["etcd_roll"]) == 3
