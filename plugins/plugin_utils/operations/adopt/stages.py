"""adopt.yml: the step that the operator names, and what has to hold before it."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from ....module_utils import files
from ....module_utils.adoption.findings import CarriedFile, Findings
from ....module_utils.decoder import decode
from ....module_utils.errors import Failure
from ....module_utils.record import COMMITTED, UNDOING
from ... import outputs
from ...actions import Action
from ...adoption import account, differences, obstacles, proposal, secret_files
from ...adoption.old_cluster import OldCluster
from ...checks import checklist
from ...checks.adoption import COMMAND
from ...cluster import survey
from ...cluster.spec import Cluster
from ...phases import report, steps
from ...phases.plan import Plan
from ...problems import Problems
from ...settings.arguments import AdoptionArguments
from ...variables import Variables
from ..request import Request
from . import ends, swap

FILE = "adopted.yml"
DEEDS = {
    "swap": "A swap restarts every kubelet, etcd and the control plane.",
    "undo": "An undo restarts every kubelet, etcd and the control plane.",
    "commit": "After a commit the old installer cannot have the cluster back.",
}


def decide(action: Action) -> Plan:
    if list(action.task_vars["ansible_run_tags"]) != ["all"] or action.task_vars["ansible_skip_tags"]:
        raise Failure("Nothing was changed, because an adoption cannot be done in part. Leave out the tags.")
    found = survey.take(action)
    # Alone, since a wrong step would make all else that is said beside the point.
    asking = replace(found, problems=Problems())
    given = asking.arguments(AdoptionArguments)
    asking.problems.stop_if_any()
    results = {name: Variables(action, name).result("keelson_seen") for name in action.task_vars["ansible_play_hosts"]}
    old = OldCluster({name: decode(Findings, each["findings"]) for name, each in results.items() if "findings" in each})
    dropped = [each.strip().replace(":--", ":") for each in given.adopt_drop]
    if given.adopt_step == "survey":
        return _survey(action, found, old, dropped)
    request = Request([], given.confirm.strip().lower(), frozenset(action.in_limit))
    plan = make_plan(given.adopt_step, found.cluster, old, request, dropped, found.problems)
    told = report.steps_in_words(plan)
    plan.intro = [f"Plan for the {given.adopt_step}:", *told] if told else []
    if action.check:
        # It needs the records and programs that the steps before it would bring.
        plan[steps.ADOPT_BACKUP] = {}
    return plan


def make_plan(
    step: str, cluster: Cluster, old: OldCluster, request: Request, dropped: Collection[str], problems: Problems
) -> Plan:
    name = cluster.stored.name if cluster.stored else cluster.settings.kube_cluster_name
    if step == "swap":
        _require_foreign(cluster)
        obstacles.check_hosts(cluster, old, problems)
        if not cluster.stored and not any("containerd_foreign" in host.values for host in cluster.hosts):
            raise Failure(
                f"Nothing was changed, because the inventory lacks {FILE}. Run adopt without a step, which writes it, "
                "and put it beside your inventory or name it with a second -i."
            )
        obstacles.check(cluster, old, dropped, problems)
        check_fit(
            cluster, old, dropped, f"Take that from the inventory, or survey again and use the new {FILE}.", problems
        )
    if name or old.has_begun:
        request.require_confirmation(name or "yes", DEEDS[step], problems)
    elif step == "swap":
        problems.refuse(f"kube_cluster_name is not set. Take it from {FILE}.", setting="kube_cluster_name")
    if step != "swap":
        # They go by the hosts' records, and a wrong inventory may be the very reason for an undo.
        problems.excuse(lambda setting: setting != "ip")
    return {"swap": swap.make_plan, "undo": ends.undo, "commit": ends.commit}[step](cluster, old, problems)


def check_fit(cluster: Cluster, old: OldCluster, dropped: Collection[str], remedy: str, problems: Problems) -> None:
    differences.refuse(cluster, old, dropped, remedy, problems)
    checklist.run(checklist.ADOPT, cluster, problems)
    # An obstacle says what to do about a cluster that is too old.
    problems.excuse(lambda setting: setting == "kube_version")


def _require_foreign(cluster: Cluster) -> None:
    if not (stored := cluster.stored):
        return
    if stored.adoption in ("", COMMITTED):
        raise Failure(
            f"Nothing was changed, because {stored.name} is a cluster of keelson.k8s already. Run cluster.yml."
        )
    if stored.adoption == UNDOING:
        command = COMMAND.format(name=stored.name, step="undo")
        raise Failure(f"Nothing was changed, because an undo is not finished. First run: {command}")


def _survey(action: Action, found: survey.Survey, old: OldCluster, dropped: Collection[str]) -> Plan:
    # What is wrong with the inventory is said of it as it will be, with the file.
    problems, sources = Problems(), action.task_vars["ansible_inventory_sources"]
    _require_foreign(found.cluster)
    if old.has_begun:
        raise Failure(
            f"Nothing was changed, because a swap has begun. Go on with the {FILE} that it began with, or undo it."
        )
    directory = outputs.artifacts(found.cluster.settings.artifacts_dir, sources)
    outputs.check_writable("artifacts_dir", directory, problems)
    problems.stop_if_any()
    obstacles.check_hosts(found.cluster, old, problems)
    obstacles.check(found.cluster, old, dropped, problems)
    wanted: dict[str, Path] = {}

    def place(name: str, file: CarriedFile) -> str:
        wanted[file.digest] = path = directory / secret_files.FOLDER / f"{file.digest[:8]}-{name}"
        # A relative one is looked for beside the inventory, and so holds on any controller.
        return str(path if found.cluster.settings.artifacts_dir else path.relative_to(directory.parent))

    found = replace(found, problems=problems)
    text = proposal.make(found, old, dropped, place).text()
    unwritten = proposal.make(found, old, dropped, lambda _, file: str(secret_files.waiting(file.digest)))
    cluster = proposal.applied(unwritten, found.entries, problems)
    check_fit(cluster, old, dropped, f"Your inventory wins over {FILE}: take that out of it.", problems)
    action.say(*account.lines(cluster, old, dropped))
    if not action.task_vars["ansible_check_mode"]:
        files.make_secret_directory(directory)
        for digest, path in wanted.items():
            secret_files.deliver(digest, path)
        files.write(directory / FILE, text.encode(), 0o644)
        action.say(
            f"Wrote {directory / FILE}" + (f", and in {secret_files.FOLDER} what may hold secrets." if wanted else ".")
        )
    if problems.errors:
        raise Failure(
            "Nothing was changed on hosts. This stands in the way:\n" + "\n".join(f"- {e}" for e in problems.errors)
        )
    command = COMMAND.format(name=cluster.record.name, step="swap") + "".join(
        [" -e adopt_drop=", ",".join(dropped)] * bool(dropped)
    )
    plan = swap.downloads_alone(cluster, problems)
    plan.summary = ["Nothing stands in the way. Put that file beside your inventory, and run:", f"  {command}"]
    return plan
