"""One round of `rotate_ca` or `rotate_encryption_key`: a phase is recorded, and the hosts get its files."""

from __future__ import annotations

from dataclasses import asdict, dataclass, replace

from ...module_utils.pki import rings
from ...module_utils.record import DROP, PHASES, SWITCH, TRUST, ClusterRecord, Rotation
from ..actions import Action
from ..checks import checklist, given_keys
from ..cluster import keyring, survey
from ..cluster.spec import Cluster, Host
from ..components.assembly import ROLES
from ..components.control_plane import APISERVER
from ..phases import backups, report, steps, upgrade
from ..phases.plan import Orders, Plan
from ..problems import Problems, listed
from ..settings.arguments import RotationArguments
from . import cluster as cluster_yml

OFFERED = {"ca": rings.AUTHORITIES, "encryption_key": (rings.ENCRYPTION,)}
WORDS = {
    TRUST: "make new keys, and accept them beside the old",
    SWITCH: "use the new keys",
    DROP: "drop the old keys",
}


@dataclass(frozen=True)
class RotationRequest:
    # The rings that this playbook rotates, and those of them that the operator has named.
    offered: tuple[str, ...]
    named: list[str]
    pause: bool
    # Later rounds follow a run of cluster.yml by this same process.
    is_first_round: bool


def decide(action: Action) -> Plan:
    found, offered = survey.take(action), OFFERED[action.task_vars["keelson_rotating"]]
    given = found.arguments(RotationArguments)
    for ring in (ring for ring in given.rotate_only if ring not in offered):
        found.problems.refuse(f"rotate_only has {ring}, which {rings.PLAYBOOKS[ring]} rotates. Run that.")
    named, is_first = list(dict.fromkeys(given.rotate_only)), "keelson_first_round" in action.task_vars
    plan = make_plan(found.cluster, RotationRequest(offered, named, given.rotate_pause, is_first), found.problems)
    if action.check:
        plan = Plan(found.problems, plan.intro)
    # Whether cluster.yml and another round follow.
    plan.facts["goes_on"] = bool(plan[steps.ROTATION_SHAPE])
    play = steps.ROTATION_SHAPE.play
    plan.plays[play] = list(dict.fromkeys([action.host, *plan.hosts_of_plays().get(play, ())]))
    return plan


def make_plan(cluster: Cluster, request: RotationRequest, problems: Problems) -> Plan:
    checklist.run(checklist.ROTATE, cluster, problems)
    if not cluster.key_holder:
        problems.refuse("No control-plane host that answers holds the cluster's keys. Run cluster.yml first.")
    problems.stop_if_any()
    assert cluster.stored
    begun = Rotation(**cluster.stored.rotation) if cluster.stored.rotation else None
    chosen = list(begun.old) if begun else request.named or list(request.offered)
    _check(cluster, request, chosen, problems)
    if begun and request.is_first_round:
        return _enter(cluster, cluster.stored, begun, problems)
    _require_settled(cluster, begun, problems)
    if not begun:
        return _begin(cluster, cluster.stored, chosen, problems)
    if begun.phase == DROP:
        return _finish(cluster, cluster.stored, chosen, problems)
    if begun.phase == SWITCH and request.pause:
        summary = [
            "Paused: old and new keys both work. Hand out new kubeconfigs, and restart the workloads that use the API.",
            "Then run this playbook again without rotate_pause, which drops the old keys.",
        ]
        return Plan(problems, ["The last step is left for later."], summary)
    return _enter(cluster, cluster.stored, replace(begun, phase=PHASES[PHASES.index(begun.phase) + 1]), problems)


def _check(cluster: Cluster, request: RotationRequest, chosen: list[str], problems: Problems) -> None:
    if not set(chosen) <= set(request.offered) or (request.named and set(request.named) != set(chosen)):
        playbook = rings.PLAYBOOKS[chosen[0]]
        problems.refuse(f"A rotation of {', '.join(chosen)} is under way. Finish it first: run {playbook}.")
    if rings.ENCRYPTION in chosen and not cluster.settings.kube_encrypt_secret_data:
        problems.refuse(
            "kube_encrypt_secret_data is false, so no key is in use. Set it to true, and run cluster.yml.",
            setting="kube_encrypt_secret_data",
        )
    concerns_nodes = rings.KUBERNETES in chosen or rings.SERVICE_ACCOUNT in chosen
    if away := [host.name for host in cluster.hosts if not host.in_reach and (host.is_server or concerns_nodes)]:
        problems.refuse(
            "It does not answer or is outside the limit, and the rotation would cut it off. "
            "Bring it back, or take it out with remove_node.",
            *away,
        )
    strangers = sorted(set(cluster.live_nodes or ()) - {host.node_name for host in cluster.nodes})
    if strangers and rings.KUBERNETES in chosen and not (request.pause or cluster.record.rotation):
        problems.refuse(
            "It is a Node that the inventory lacks, and would be cut off. "
            "Pass -e rotate_pause=true, and have it join again during the pause.",
            *strangers,
        )
    given_keys.check(cluster, problems, rotating=chosen)
    problems.stop_if_any()


def _require_settled(cluster: Cluster, begun: Rotation | None, problems: Problems) -> None:
    settled = cluster_yml.make_plan(
        cluster, [role for role in ROLES if role != "addons"], problems, str, checklist.ROTATE
    )
    remedy = (
        "Run this playbook again." if begun else "Run cluster.yml first, so that the rotation changes nothing else."
    )
    for name, items in report.of_hosts(settled).items():
        due = listed(f"{item['action']} {item['what']}" for item in items)
        problems.refuse(f"It is not as it should be: cluster.yml would {due}. {remedy}", name)
    problems.stop_if_any()


def _begin(cluster: Cluster, stored: ClusterRecord, chosen: list[str], problems: Problems) -> Plan:
    given = given_keys.usable(cluster, problems)
    old = {
        ring: [mark for mark in given_keys.marks(cluster, ring) if ring not in given or mark != given[ring].mark]
        for ring in chosen
    }
    for ring in (ring for ring in chosen if not old[ring]):
        problems.refuse(
            f"{given_keys.SETTINGS[ring]} is the one in use. Set it to a new one or, to have one made, unset it.",
            setting=given_keys.SETTINGS[ring],
        )
    problems.stop_if_any()
    retired = {**stored.retired, **{ring: sorted({*stored.retired.get(ring, ()), *old[ring]}) for ring in chosen}}
    plan = _enter(cluster, replace(stored, retired=retired), Rotation(TRUST, old), problems)
    plan[steps.ROTATION_BACKUP] = _backups(cluster)
    return plan


def _enter(cluster: Cluster, stored: ClusterRecord, rotation: Rotation, problems: Problems) -> Plan:
    number = PHASES.index(rotation.phase) + 1
    plan = Plan(problems, [f"Step {number} of 3 for {', '.join(rotation.old)}: {WORDS[rotation.phase]}."])
    donor, hosts = cluster.key_holder, _members(cluster)
    assert donor
    if rotation.phase == DROP:
        _plan_last_uses(cluster, rotation, donor, plan)
    record = replace(stored, rotation=asdict(rotation))
    record = replace(record, revision=stored.revision + (record != cluster.stored))
    plan[steps.ROTATION_RECORD] = {host.name: asdict(record) for host in hosts if host.seen.record != record}
    files = {name for ring in rotation.old for name in rings.FILES.get(ring, [rings.ENCRYPTION_FILE])}
    wanted = {
        host.name: [name for name in keyring.needed(host) if name in files] for host in hosts if host is not donor
    }
    receivers = {
        host.name: {"names": wanted[host.name], "transport_key": host.seen.transport_key}
        for host in hosts
        if wanted.get(host.name)
    }
    recipe = given_keys.recipe(cluster, donor)
    plan[steps.ROTATION_SHAPE][donor.name] = {"rotation": asdict(rotation), "recipe": recipe, "receivers": receivers}
    plan[steps.ROTATION_ACCEPT] = {
        name: {"keys": steps.ROTATION_SHAPE.result(donor.name, "sealed", name)} for name in receivers
    }
    return plan


def _plan_last_uses(cluster: Cluster, rotation: Rotation, donor: Host, plan: Plan) -> None:
    if rings.KUBERNETES in rotation.old:
        plan[steps.ROTATION_SERVE] = {host.name: {} for host in _members(cluster) if host.part(APISERVER).healthy}
    if rings.ENCRYPTION in rotation.old and cluster.record.rotation["phase"] == SWITCH:
        plan[steps.ROTATION_REWRITE][donor.name] = upgrade.rewriting(cluster)


def _finish(cluster: Cluster, stored: ClusterRecord, chosen: list[str], problems: Problems) -> Plan:
    record = asdict(replace(stored, rotation={}, revision=stored.revision + 1))
    summary = [f"Rotated: {', '.join(chosen)}. Earlier backups still hold the old keys."]
    plan = Plan(problems, ["The rotation is complete."], summary)
    plan[steps.ROTATION_RECORD] = {host.name: record for host in _members(cluster)}
    plan[steps.ROTATION_BACKUP] = _backups(cluster)
    return plan


def _members(cluster: Cluster) -> list[Host]:
    return [host for host in cluster.hosts if host.in_reach and cluster.is_current(host)]


def _backups(cluster: Cluster) -> Orders:
    return {host.name: backups.on_host(cluster, host, "rotation") for host in cluster.backup_makers}
