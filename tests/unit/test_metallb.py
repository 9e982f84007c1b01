"""Pools that change under Services which have addresses from them."""

import pytest

from ansible_collections.keelson.k8s.plugins.module_utils.kube.load_balancers import Assignment
from ansible_collections.keelson.k8s.plugins.plugin_utils.checks import checklist
from ansible_collections.keelson.k8s.plugins.plugin_utils.problems import Problems
from tests.unit.fleet import running

LOW, HIGH = "198.51.100.0/29", "198.51.100.8/29"


def in_use(is_pinned=False, pool_annotation=""):
    held = Assignment("shop", "web", "198.51.100.9", "default", is_pinned, pool_annotation)
    return running("cp1").finds("cp1", load_balancers=[held])


def pools(**ranges):
    return {"address_pools": {name: {"ip_range": each} for name, each in ranges.items()}, "layer2": list(ranges)}


@pytest.mark.parametrize("wanted", [pools(new=[LOW, HIGH]), pools(default=LOW, new=HIGH)], ids=["renamed", "split"])
def test_an_address_in_use_goes_to_another_pool_only_if_its_service_is_tied_to_it(wanted):
    command = "kubectl annotate service web --namespace=shop"
    refusal, line = in_use().refusals(metallb_config=wanted)
    assert "Keep the name default" in refusal and line.strip() == f"{command} metallb.io/loadBalancerIPs=198.51.100.9"
    _, line = in_use(True, "metallb.io/address-pool").refusals(metallb_config=wanted)
    assert line.strip() == f"{command} metallb.io/address-pool-"
    assert "addons" in in_use(is_pinned=True).plan(metallb_config=wanted).steps


@pytest.mark.parametrize(
    "settings",
    [
        {"metallb_config": pools(default=HIGH, new=LOW)},
        {"metallb_config": pools(new=LOW)},
        {"metallb_config": pools(new=HIGH), "metallb_enabled": False},
    ],
)
def test_other_changes_go_through(settings):
    assert "addons" in in_use().plan(**settings).steps


def test_the_restore_of_a_backup_from_before_a_rename_only_warns():
    problems = Problems()
    checklist.run(checklist.AFTER_RESTORE, in_use().cluster(problems, metallb_config=pools(new=HIGH)), problems)
    assert not problems.errors and "shop/web may lose 198.51.100.9" in "".join(problems.warnings)
