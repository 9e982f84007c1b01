"""When NetworkPolicy is enforced, and what is left when it is not."""

from dataclasses import replace

import pytest

from ansible_collections.keelson.k8s.plugins.module_utils.kube.policies import Policies
from ansible_collections.keelson.k8s.plugins.module_utils.reset import network
from ansible_collections.keelson.k8s.plugins.module_utils.status import evaluation
from ansible_collections.keelson.k8s.plugins.plugin_utils.addons.network_policy.addon import NetworkPolicy
from ansible_collections.keelson.k8s.plugins.plugin_utils.checks import checklist
from ansible_collections.keelson.k8s.plugins.plugin_utils.problems import Problems
from tests.unit.fleet import Fleet, running
from tests.unit.test_status import SOUND

DORMANT = Policies(["shop/deny-all"], enforced=False)


def is_enforced(outcome):
    assert NetworkPolicy(outcome.plan.cluster).enabled == ("kube_router" in outcome.record.versions)
    return "kube_router" in outcome.record.versions


def never_enforced():
    fleet = running("cp1", "w1", kube_network_policy=False)
    fleet.settings.clear()
    return fleet


@pytest.mark.parametrize(
    ("name", "needs_one"), [("flannel", True), ("bridge", True), ("calico", False), ("none", False)]
)
def test_a_new_cluster_gets_an_enforcer_if_its_network_has_none(name, needs_one):
    assert is_enforced(Fleet("cp1").plan(kube_network_plugin=name)) == needs_one


def test_a_running_cluster_gets_it_unless_it_has_policies_and_then_has_to_choose():
    assert is_enforced(never_enforced().plan())
    fleet = never_enforced().finds("cp1", policies=DORMANT)
    assert "shop/deny-all" in fleet.refusal()
    assert is_enforced(fleet.plan(kube_network_policy="yes")) and not is_enforced(fleet.plan(kube_network_policy="no"))


@pytest.mark.parametrize("operation", [checklist.AFTER_RESTORE, checklist.ROTATE, checklist.BACKUP])
def test_the_choice_holds_up_no_other_operation(operation):
    problems = Problems()
    cluster = never_enforced().finds("cp1", policies=DORMANT).cluster(problems)
    checklist.run(operation, cluster, problems)
    assert not problems.errors and not NetworkPolicy(cluster).enabled


def test_it_waits_while_no_api_server_can_tell_of_policies():
    assert not is_enforced(never_enforced().finds("cp1", nodes=None, policies=None).plan())


def test_once_it_is_there_it_stays_by_the_record_or_by_the_api():
    assert is_enforced(running("cp1").finds("cp1", policies=DORMANT).plan())
    assert is_enforced(running("cp1").finds("cp1", nodes=None, policies=None).plan())
    assert is_enforced(never_enforced().finds("cp1", policies=replace(DORMANT, enforced=True)).plan())


def test_switching_it_off_names_the_policies_that_lose_their_effect():
    fleet = running("cp1").finds("cp1", policies=replace(DORMANT, enforced=True))
    assert "shop/deny-all" in fleet.plan(kube_network_policy=False).warnings and not fleet.plan().warnings


def test_a_wish_that_the_network_cannot_meet_is_named():
    assert "only your own network" in Fleet("cp1").refusal(kube_network_plugin="none", kube_network_policy=True)
    assert "regardless" in Fleet("cp1").plan(kube_network_plugin="calico", kube_network_policy=False).warnings


def test_rules_are_removed_from_the_nodes_that_have_them_once_it_is_off():
    fleet = running("cp1", "w1", "w2").finds("w1", "w2", has_policy_rules=True)
    assert not fleet.plan().work
    assert fleet.plan(kube_network_policy=False, limit=["cp1", "w1"]).work["policy_rules"] == ["w1"]


def test_the_removal_leaves_the_rules_of_kube_proxy_and_others():
    saved = """*filter
:INPUT ACCEPT [0:0]
:KUBE-FORWARD - [0:0]
:KUBE-ROUTER-INPUT - [0:0]
-A INPUT -m comment --comment "kube-router netpol" -j KUBE-ROUTER-INPUT
-A INPUT -m comment --comment "cali:abc" -j ACCEPT
-A FORWARD -j KUBE-FORWARD
COMMIT
"""
    assert network.removal(saved, network.POLICY_CHAIN).splitlines()[1:-1] == [
        ":KUBE-ROUTER-INPUT - [0:0]",
        '-D INPUT -m comment --comment "kube-router netpol" -j KUBE-ROUTER-INPUT',
        "-X KUBE-ROUTER-INPUT",
    ]


@pytest.mark.parametrize(("name", "troubles"), [("flannel", 1), ("bridge", 1), ("cilium", 0)])
def test_status_wants_attention_for_a_policy_that_nothing_enforces(name, troubles):
    reading = replace(SOUND, record={**SOUND.record, "fixed": {"kube_network_plugin": name}}, unenforced=DORMANT.names)
    assert ["shop/deny-all" in each for each in evaluation.report({"cp1": reading})["attention"]] == [True] * troubles
