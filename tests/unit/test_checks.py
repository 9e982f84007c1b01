"""The one list of checks, and problems as data."""

import ast
import re
from pathlib import Path

import pytest

from ansible_collections.keelson.k8s.plugins.module_utils.errors import Failure
from ansible_collections.keelson.k8s.plugins.plugin_utils.checks import checklist
from ansible_collections.keelson.k8s.plugins.plugin_utils.cluster import hosts
from ansible_collections.keelson.k8s.plugins.plugin_utils.components.assembly import ROLES
from ansible_collections.keelson.k8s.plugins.plugin_utils.operations import cluster as cluster_yml
from ansible_collections.keelson.k8s.plugins.plugin_utils.operations import etcd as etcd_operations
from ansible_collections.keelson.k8s.plugins.plugin_utils.operations import maintain, remove_node, reset, rotate
from ansible_collections.keelson.k8s.plugins.plugin_utils.problems import Problems
from tests.unit import test_restore
from tests.unit.test_removal import planned, shop

PLANNERS = {
    checklist.CLUSTER: lambda fleet: fleet.plan(),
    checklist.MACHINES: lambda fleet: fleet.plan(roles=["host"]),
    checklist.AFTER_RESTORE: lambda fleet: cluster_yml.make_plan(
        fleet.cluster(Problems()), ROLES, Problems(), str, checklist.AFTER_RESTORE
    ),
    checklist.RESTORE: lambda fleet: test_restore.asked(fleet, confirm="shop"),
    checklist.ROTATE: lambda fleet: rotate.make_plan(
        fleet.cluster(Problems()), rotate.RotationRequest(("encryption",), [], False, True), Problems()
    ),
    checklist.MAINTAIN: lambda fleet: planned(maintain, fleet),
    checklist.REMOVE: lambda fleet: planned(remove_node, fleet, "w1"),
    checklist.RESET: lambda fleet: planned(reset, fleet),
}


@pytest.mark.parametrize("operation", checklist.OPERATIONS)
def test_a_check_in_the_list_stops_the_operation(operation, monkeypatch):
    fleet = shop()
    planted = checklist.Check(lambda cluster, problems: problems.refuse("planted"), [operation])
    monkeypatch.setattr(checklist, "CHECKS", (*checklist.CHECKS, planted))
    with pytest.raises(Failure, match="planted"):
        if operation in PLANNERS:
            PLANNERS[operation](fleet)
        else:
            etcd_operations.Planner(operation, fleet.cluster(Problems()), "", fleet.seen, Problems())


def test_a_refusal_that_begins_with_a_setting_carries_it_as_data():
    names, found = hosts.all_names(), {}
    for path in (Path(__file__).parents[2] / "plugins").rglob("*.py"):
        for call in ast.walk(ast.parse(path.read_text())):
            if isinstance(call, ast.Call) and ast.unparse(call.func).endswith("problems.refuse"):
                first = re.match(r"""f?['"](\w+) """, ast.unparse(call.args[0]))
                if first and first[1] in names:
                    given = [ast.unparse(each.value) for each in call.keywords]
                    found[f"{path.name}:{call.lineno}"] = len(given) == 1 and given[0].strip("'") in names
    assert len(found) > 30 and not [place for place, carries in found.items() if not carries]
