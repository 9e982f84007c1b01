"""etcd_restore.yml plans three times, with what the hosts have found: where to look, what to open, and how."""

from __future__ import annotations

from typing import Any

from ....module_utils.errors import Failure
from ... import outputs
from ...actions import Action
from ...addons import registry
from ...cluster import survey
from ...phases import steps
from ...phases.plan import Plan
from . import data_versions, replacement, safety, sources

PLAY_HOSTS = ("ansible_play_hosts", "ansible_play_hosts_all")


def decide_search(action: Action) -> Plan:
    if list(action.task_vars["ansible_run_tags"]) != ["all"] or action.task_vars["ansible_skip_tags"]:
        raise Failure("Nothing was changed, because a restore cannot be done in part. Leave out the tags.")
    found, request = _read(action)
    cluster = found.cluster
    outputs.check_artifacts(cluster.settings, action.task_vars, action.check, found.problems)
    safety.check(found, request)
    # An add-on that cannot be worked out would otherwise stop the run with the control plane down.
    registry.steps(cluster, found.variables.render)
    plan = Plan(found.problems, facts={"play_hosts": {name: list(action.task_vars[name]) for name in PLAY_HOSTS}})
    plan[steps.RESTORE_SEARCH] = sources.searches(cluster, request)
    plan[steps.RESTORE_REJOIN] = {host.name: {} for host in cluster.nodes if host.in_reach}
    plan.plays[steps.RESTORE_SEARCH.play] = [host.name for host in replacement.taking_part(cluster)]
    return plan


def decide_source(action: Action) -> Plan:
    found, request = _read_again(action)
    if request.resumed:
        plan, seed = Plan(found.problems), request.resumed.seed
        plan.intro = [f"{'Would finish' if action.check else 'Finishing'} the restore of {request.resumed.source}."]
    else:
        source = sources.choose(found.cluster, request, _searched(action), found.problems)
        plan, seed = sources.opening(found.cluster, request, source, found.problems), source.seed.name
        unproved = "Check mode does not open it, so a real run may still refuse it."
        plan.intro = [f"Would restore {source.words}. {unproved}" if action.check else f"Restoring {source.words}."]
        plan.facts["source"] = source.words
    plan[steps.RESTORE_DISCARD][seed] = {}
    plan.facts.update(seed=seed, changed=action.check)
    return plan


def decide_replacement(action: Action) -> Plan:
    found, request = _read_again(action)
    chosen = action.task_vars[steps.RESTORE_OPEN.plan]
    if request.resumed:
        plan = replacement.resumed(found, request, request.resumed)
    else:
        seed, opened = chosen["seed"], action.result_of(steps.RESTORE_OPEN, chosen["seed"])
        plan = replacement.fresh(found, request, seed, chosen["source"], opened, _searched(action))
        for donor in chosen["steps"].get(steps.RESTORE_LEND.name, ()):
            plan[steps.RESTORE_PREPARE][seed]["keys"] = steps.RESTORE_LEND.result(donor, "sealed", seed)
    # The run of cluster.yml that follows gets the versions as variables, which -e would beat.
    for setting, version in plan.facts["versions"].items():
        given = found.cluster.hosts[0].values.get(setting)
        if setting in action._task.get_variable_manager().extra_vars and given != version:
            found.problems.refuse(f"This restore has to run {version}. Leave out -e {setting}.", setting=setting)
    return plan


def _read(action: Action) -> tuple[survey.Survey, safety.Request]:
    found = data_versions.set_aside(survey.take(action))
    return found, safety.read(found, set(action.in_limit))


def _read_again(action: Action) -> tuple[survey.Survey, safety.Request]:
    """In a play without the workers, but from the same observations."""
    action.task_vars = {**action.task_vars, **action.task_vars[steps.RESTORE_SEARCH.plan]["play_hosts"]}
    return _read(action)


def _searched(action: Action) -> dict[str, dict[str, Any]]:
    hosts = action.task_vars[steps.RESTORE_SEARCH.plan]["steps"].get(steps.RESTORE_SEARCH.name, ())
    return {name: action.result_of(steps.RESTORE_SEARCH, name) for name in hosts}
