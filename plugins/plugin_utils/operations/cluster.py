"""cluster.yml, and a role that is included alone: every check first, then each phase in turn."""

from __future__ import annotations

from collections.abc import Callable, Collection

from ...module_utils.record import FORMING
from .. import lock, outputs
from ..actions import Action
from ..addons import registry
from ..checks import addressing, checklist
from ..cluster import fencing, keyring, membership, survey
from ..cluster.spec import Cluster
from ..components import backup, bridge, change_reasons, work
from ..components.assembly import MACHINE_ROLES, ROLES
from ..phases import (
    addons,
    api_host,
    backups,
    control_plane,
    downloads,
    etcd,
    machines,
    maintenance,
    nodes,
    pki,
    report,
    steps,
    upgrade,
)
from ..phases.plan import CONCLUDE, ClusterPlan
from ..problems import Problems, listed
from ..settings import kinds


def make_plan(
    found: Cluster,
    roles: Collection[str],
    problems: Problems,
    template: Callable[[str], str],
    operation: str = checklist.CLUSTER,
    confirm: str = "",
) -> ClusterPlan:
    """Raises with every problem, if there is one."""
    restoring, clustered = operation == checklist.AFTER_RESTORE, not MACHINE_ROLES.issuperset(roles)
    cluster, behind = fencing.decide(found, problems) if clustered else (found, [])
    checklist.run(operation if clustered else checklist.MACHINES, cluster, problems, roles, confirm)
    members = membership.decide(cluster, problems) if clustered else membership.Membership()
    handover = keyring.decide(cluster, problems, members.is_lost) if clustered else keyring.Handover()
    ranges = {} if problems.errors else bridge.node_ranges(cluster, problems)
    tracer = change_reasons.Tracer(cluster, ranges)
    parts = {host.name: tracer.traced(host) for host in cluster.hosts if host.observation and host.interface}
    plan = ClusterPlan(problems, cluster=cluster, roles=roles, parts=parts)
    for host in (host for host in plan.hosts if host.name in parts):
        machines.check(plan, host)
    if not problems.errors:
        downloads.add_to(plan, template, restoring)
    problems.stop_if_any()

    if clustered:
        for name, targets in addressing.probes(cluster).items():
            plan[steps.REACH].setdefault(name, {})["targets"] = targets
        plan[steps.FENCE] = {name: {} for name in behind}
        plan[steps.RESTORE_LEFTOVERS] = {name: {"host": name, "data_dir": ""} for name in fencing.leftovers(found)}
    machines.add_to(plan)
    if "pki" in roles:
        pki.add_to(plan, handover)
    if "etcd" in roles:
        etcd.add_to(plan, members)
    if "control_plane" in roles:
        control_plane.add_to(plan)
        if not restoring:
            backups.add_trial_to(plan)
    if clustered and not restoring:
        upgrade.add_to(plan)
    api = api_host.choose(plan) if {"node", "addons"}.intersection(roles) else None
    if api and "node" in roles:
        nodes.add_to(plan, api, ranges)
        maintenance.add_upgrade_to(plan)
        if {steps.NODE_START.play, steps.NODE_ROLL.play}.isdisjoint(plan.hosts_of_plays()):
            plan.join(steps.APPROVE, steps.REGISTER, api.runner)
    elif plan[steps.RUNTIME_TAKEOVER]:
        problems.refuse(
            "Its containerd is to be replaced, after a drain. Add node to the tags.", *plan[steps.RUNTIME_TAKEOVER]
        )
    if api and "addons" in roles:
        addons.add_to(plan, api, template)
        downloads.add_early_pulls_to(plan, template)
    problems.stop_if_any()

    maintenance.add_batches_to(plan)
    plan.summary = _summary(plan)
    return plan


def decide(action: Action) -> ClusterPlan:
    task_vars, alone = action.task_vars, action.task_vars.get("keelson_role_alone")
    roles = [alone] if alone else _tagged(action)
    found = survey.take(action, needs_cluster=not MACHINE_ROLES.issuperset(roles))
    operation = checklist.AFTER_RESTORE if task_vars.get("keelson_restoring") else checklist.CLUSTER
    confirm = found.given("confirm", kinds.text, "").strip().lower() if "confirm" in found.variables.typed else ""
    if "addons" in roles:
        outputs.check_artifacts(found.cluster.settings, task_vars, action.check, found.problems)
    plan = make_plan(found.cluster, roles, found.problems, found.variables.render, operation, confirm)
    if alone:
        _keep_to_a_role(plan, alone)
    if silent := sorted(set(action.in_limit) - set(task_vars["ansible_play_hosts"])):
        plan.summary.append(
            f"Did not answer, so this run ends as failed: {listed(silent)}. Mend it, or use remove_node."
        )
    plan.intro = [*lock.in_words(lock.answers()), *report.outline(plan, found.exists)]
    plan.plays[CONCLUDE] = [action.host]
    plan.facts.update(
        changes=report.of_hosts(plan),
        is_first_run=not found.exists,
        fail_on_drift=found.cluster.settings.kube_fail_on_drift,
    )
    return plan


def _tagged(action: Action) -> list[str]:
    """A tag of the operator's own, put on the import, runs every role."""
    asked, skipped = action.task_vars["ansible_run_tags"], action.task_vars["ansible_skip_tags"]
    everything = {"all", "tagged", *action._task.tags}.difference(("always", "preflight")).intersection(asked)
    return [role for role in ROLES if (everything or role in asked) and role not in skipped]


def _keep_to_a_role(plan: ClusterPlan, role: str) -> None:
    # No role has a task for it.
    plan[steps.RESTORE_LEFTOVERS] = {}
    if rolled := [host for name, orders in plan.steps.items() if steps.STEPS[name].rolls for host in orders]:
        plan.problems.refuse(
            f"The role {role} would have to change what runs, one host at a time, which a role cannot. "
            "Run the playbook keelson.k8s.cluster.",
            *rolled,
        )


def _summary(plan: ClusterPlan) -> list[str]:
    cluster, lines = plan.cluster, []
    if plan[steps.VERIFY]:
        lines = [report.headline(cluster), *registry.notes(cluster)]
        if cluster.record.state == FORMING and backup.stays_on_hosts(cluster.settings):
            lines.append("Backups stay on the hosts until you run etcd_backup or set a remote etcd_backup_store.")
    outside = [host for host in cluster.hosts if not host.in_reach]
    behind = [host.name for host in outside if any(work.need(host, p) for p in plan.parts.get(host.name, {}).values())]
    unread = "Not read, and likely to need a run too" if behind else "Not read, and left as they are"
    lists = {
        "Outside the limit, and in need of a run": behind,
        unread: [host.name for host in outside if not host.observation],
        "Nodes that the inventory lacks, left as they are": sorted(
            set(cluster.live_nodes or ()) - {host.node_name for host in cluster.nodes}
        ),
    }
    return [*lines, *(f"{title}: {listed(names)}." for title, names in lists.items() if names)]
