"""The one list of checks, and problems as data."""

import ast
import re
from pathlib import Path

import pytest

from ansible_collections.keelson.k8s.plugins.module_utils.errors import Failure
from ansible_collections.keelson.k8s.plugins.plugin_utils.deciding import (
    checks,
    etcd_care,
    hosts,
    maintenance,
    plan,
    removal,
    reset,
    rotation,
)
from ansible_collections.keelson.k8s.plugins.plugin_utils.problems import Problems
from tests.unit import test_restore
from tests.unit.test_leaving import planned, shop

PLANNERS = {
    checks.CLUSTER: lambda fleet: fleet.plan(),
    checks.MACHINES: lambda fleet: fleet.plan(roles=["host"]),
    checks.AFTER_RESTORE: lambda fleet: plan.Planner(
        fleet.cluster(Problems()), plan.ROLES, Problems(), checks.AFTER_RESTORE
    ).plan(str),
    checks.RESTORE: lambda fleet: test_restore.asked(fleet, confirm="shop"),
    checks.ROTATE: lambda fleet: rotation.decide(
        fleet.cluster(Problems()), rotation.Wish(("encryption",), [], False, True), Problems()
    ),
    checks.MAINTAIN: lambda fleet: planned(maintenance, fleet),
    checks.REMOVE: lambda fleet: planned(removal, fleet, "w1"),
    checks.RESET: lambda fleet: planned(reset, fleet),
}


@pytest.mark.parametrize("operation", checks.OPERATIONS)
def test_a_check_in_the_list_stops_the_operation(operation, monkeypatch):
    fleet = shop()
    planted = checks.Check(lambda cluster, problems: problems.refuse("planted"), [operation])
    monkeypatch.setattr(checks, "CHECKS", (*checks.CHECKS, planted))
    with pytest.raises(Failure, match="planted"):
        if operation in PLANNERS:
            PLANNERS[operation](fleet)
        else:
            etcd_care.Planner(operation, fleet.cluster(Problems()), "", fleet.seen, Problems())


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
