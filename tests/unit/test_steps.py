"""The list of steps, held against the playbooks, the modules and the planners."""

import importlib
import re
from pathlib import Path

import pytest
import yaml

from ansible_collections.keelson.k8s.plugins.action import _plan
from ansible_collections.keelson.k8s.plugins.module_utils import decoder
from ansible_collections.keelson.k8s.plugins.plugin_utils.components.assembly import ROLES
from ansible_collections.keelson.k8s.plugins.plugin_utils.phases import steps
from ansible_collections.keelson.k8s.plugins.plugin_utils.phases.plan import CONCLUDE
from ansible_collections.keelson.k8s.plugins.plugin_utils.phases.steps import STEPS
from tests.unit.fleet import Fleet

CHECKOUT = Path(__file__).parents[2]
WITH_A_TASK = {name: step for name, step in STEPS.items() if isinstance(step.runs, str)}


def tasks(entries, directory):
    for task in entries:
        role, file = task.get("ansible.builtin.import_role"), task.get("ansible.builtin.import_tasks")
        if role:
            file = CHECKOUT / f"roles/{role['name'].split('.')[2]}/tasks/{role['tasks_from']}.yml"
        yield task
        if file:
            yield from tasks(yaml.safe_load((directory / file).read_text()), (directory / file).parent)
        yield from tasks([*task.get("block", ()), *task.get("always", ())], directory)


def plays():
    """Each with the name under which a plan gives its hosts."""
    for path in sorted([*CHECKOUT.glob("playbooks/*.yml"), *CHECKOUT.glob("playbooks/plays/*.yml")]):
        for play in (each for each in yaml.safe_load(path.read_text()) if "hosts" in each):
            name = re.search(r"_plays\.(\w+)", play["hosts"])
            yield name[1] if name else "plan", play, list(tasks(play["tasks"], path.parent))


def named(found):
    return [task["keelson.k8s._step"]["name"] for task in found if "keelson.k8s._step" in task]


PLAYS = list(plays())


def test_every_step_has_a_task_in_its_play_and_no_task_names_another():
    assert {(step, name) for name, _, found in PLAYS for step in named(found)} == {
        (name, step.play) for name, step in WITH_A_TASK.items()
    }
    assert {name for name, *_ in PLAYS} == {CONCLUDE, *(step.play for step in STEPS.values())}
    assert all(step.play == step.runs.play for step in STEPS.values() if step.name not in WITH_A_TASK)


def test_the_list_is_in_the_order_of_the_tasks():
    for _, _, found in PLAYS:
        # It is in an `always`, and belongs to an earlier plan than the steps before it.
        names = [name for name in named(found) if name != steps.RESTORE_DISCARD.name]
        assert names == [name for name in STEPS if name in names]


def test_a_result_is_registered_under_the_name_of_its_step():
    for task in (task for *_, found in PLAYS for task in found if named([task])):
        step = STEPS[named([task])[0]]
        assert task.get("register") == (f"keelson_{step.name}" if step.registers else None), step.name


def test_what_needs_the_api_is_delegated_to_a_host_that_serves_it():
    for task in (task for *_, found in PLAYS for task in found if named([task])):
        step = STEPS[named([task])[0]]
        needs_api = step.reports or step.runs.partition(".")[0] in ("_nodes", "_drain", "_kubeconfig", "_smoke")
        assert not needs_api or task.get("delegate_to") == "{{ keelson_plan.api }}", step.name


def test_a_restart_is_in_a_rolling_play():
    for name, play, found in PLAYS:
        assert ("serial" in play) == name.endswith("_rolling")
        assert "serial" in play or not [step for step in named(found) if step.endswith("_roll")]
    assert all(step.rolls for name, step in STEPS.items() if name.endswith("_roll"))


@pytest.mark.parametrize("name", WITH_A_TASK)
def test_the_module_of_a_step_offers_its_function(name):
    module, function = STEPS[name].runs.split(".")
    offered = importlib.import_module(f"ansible_collections.keelson.k8s.plugins.modules.{module}").FUNCTIONS
    (found,) = (each for each in offered if each.__name__ == function)
    assert decoder.argument(found, "order", None) is None


def test_some_planner_gives_each_step_hosts():
    source = "".join(path.read_text() for path in CHECKOUT.glob("plugins/plugin_utils/**/*.py"))
    carriers = {step.runs.name for step in STEPS.values() if step.name not in WITH_A_TASK}
    assert set(STEPS) == carriers | {name.lower() for name in re.findall(r"\bsteps\.([A-Z_]+)\b", source)} - {"steps"}


def test_the_playbooks_ask_for_just_the_operations_that_there_are():
    found = [task for *_, own in PLAYS for task in own]
    asked = {task.get("vars", {}).get("keelson_operation") for task in found}
    asked |= {task.get("keelson.k8s._plan", {}).get("operation") for task in found}
    assert asked - {None, "{{ keelson_operation }}"} == set(_plan.OPERATIONS)


@pytest.mark.parametrize("role", ROLES)
def test_a_role_alone_has_a_task_for_all_that_its_plan_holds(role):
    main = CHECKOUT / f"roles/{role}/tasks/main.yml"
    fleet = Fleet().converge().add("w3") if role in ("host", "containerd") else Fleet().converge()
    for host, seen in fleet.seen.items():
        for part in seen.parts:
            fleet.finds_part(part, host, drift=["a file"])
    planned = set(fleet.plan(roles=[role]).plan.calls())
    assert planned and planned <= set(named(tasks(yaml.safe_load(main.read_text()), main.parent)))
