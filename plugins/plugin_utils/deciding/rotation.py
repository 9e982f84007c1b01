"""One round of `rotate_ca` or `rotate_encryption_key`: a phase is recorded, and the hosts get its files."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import asdict, dataclass, field, replace

from ...module_utils.pki import rings
from ...module_utils.record import DROP, PHASES, SWITCH, TRUST, ClusterRecord, Rotation
from ..parts.control_plane import APISERVER
from ..problems import Problems, listed
from ..spec import Cluster, Host
from . import checks, given_keys, keyring, plan, upgrade_steps
from .draft import Steps

WORDS = {
    TRUST: "make new keys, and accept them beside the old",
    SWITCH: "use the new keys",
    DROP: "drop the old keys",
}


@dataclass(frozen=True)
class Wish:
    # The rings that this playbook rotates, and those of them that the operator has named.
    offered: tuple[str, ...]
    named: list[str]
    pause: bool
    # Later rounds follow a run of cluster.yml by this same process.
    is_first_round: bool


@dataclass(frozen=True)
class Round:
    intent: str
    steps: Steps = field(default_factory=dict)
    # Whether cluster.yml and another round follow.
    goes_on: bool = False
    summary: list[str] = field(default_factory=list)


def decide(cluster: Cluster, wish: Wish, problems: Problems) -> Round:
    checks.run(checks.ROTATE, cluster, problems)
    if not cluster.key_holder:
        problems.refuse("No control-plane host that answers holds the cluster's keys. Run cluster.yml first.")
    problems.stop_if_any()
    assert cluster.stored
    begun = Rotation(**cluster.stored.rotation) if cluster.stored.rotation else None
    chosen = list(begun.old) if begun else wish.named or list(wish.offered)
    _check(cluster, wish, chosen, problems)
    if begun and wish.is_first_round:
        return _enter(cluster, cluster.stored, begun)
    _require_settled(cluster, begun, problems)
    if not begun:
        return _begin(cluster, cluster.stored, chosen, problems)
    if begun.phase == DROP:
        return _finish(cluster, cluster.stored, chosen)
    if begun.phase == SWITCH and wish.pause:
        summary = [
            "Paused: old and new keys both work. Hand out new kubeconfigs, and restart the workloads that use the API.",
            "Then run this playbook again without rotate_pause, which drops the old keys.",
        ]
        return Round("The last step is left for later.", summary=summary)
    return _enter(cluster, cluster.stored, replace(begun, phase=PHASES[PHASES.index(begun.phase) + 1]))


def _check(cluster: Cluster, wish: Wish, chosen: list[str], problems: Problems) -> None:
    if not set(chosen) <= set(wish.offered) or (wish.named and set(wish.named) != set(chosen)):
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
    if strangers and rings.KUBERNETES in chosen and not (wish.pause or cluster.record.rotation):
        problems.refuse(
            "It is a Node that the inventory lacks, and would be cut off. "
            "Pass -e rotate_pause=true, and have it join again during the pause.",
            *strangers,
        )
    given_keys.check(cluster, problems, rotating=chosen)
    problems.stop_if_any()


def _require_settled(cluster: Cluster, begun: Rotation | None, problems: Problems) -> None:
    roles = [role for role in plan.ROLES if role != "addons"]
    planner = plan.Planner(cluster, roles, problems, checks.ROTATE)
    planner.plan(str)
    remedy = (
        "Run this playbook again." if begun else "Run cluster.yml first, so that the rotation changes nothing else."
    )
    for name, items in planner.preview.items():
        due = listed(f"{item['action']} {item['what']}" for item in items)
        problems.refuse(f"It is not as it should be: cluster.yml would {due}. {remedy}", name)
    problems.stop_if_any()


def _begin(cluster: Cluster, stored: ClusterRecord, chosen: list[str], problems: Problems) -> Round:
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
    begun = _enter(cluster, replace(stored, retired=retired), Rotation(TRUST, old))
    return replace(begun, steps={**begun.steps, "backup": _backups(cluster)})


def _enter(cluster: Cluster, stored: ClusterRecord, rotation: Rotation) -> Round:
    steps: Steps = defaultdict(dict)
    donor, hosts = cluster.key_holder, _members(cluster)
    assert donor
    if rotation.phase == DROP:
        _plan_last_uses(cluster, rotation, donor, steps)
    record = replace(stored, rotation=asdict(rotation))
    record = replace(record, revision=stored.revision + (record != cluster.stored))
    steps["claim"] = {host.name: asdict(record) for host in hosts if host.seen.record != record}
    files = {name for ring in rotation.old for name in rings.FILES.get(ring, [rings.ENCRYPTION_FILE])}
    wishes = {
        host.name: [name for name in keyring.needed(host) if name in files] for host in hosts if host is not donor
    }
    receivers = {
        host.name: {"names": wishes[host.name], "transport_key": host.seen.transport_key}
        for host in hosts
        if wishes.get(host.name)
    }
    recipe = given_keys.recipe(cluster, donor)
    steps["shape"][donor.name] = {"rotation": asdict(rotation), "recipe": recipe, "receivers": receivers}
    steps["accept"] = dict.fromkeys(receivers, donor.name)
    number = PHASES.index(rotation.phase) + 1
    return Round(f"Step {number} of 3 for {', '.join(rotation.old)}: {WORDS[rotation.phase]}.", dict(steps), True)


def _plan_last_uses(cluster: Cluster, rotation: Rotation, donor: Host, steps: Steps) -> None:
    if rings.KUBERNETES in rotation.old:
        steps["serve"] = {host.name: {} for host in _members(cluster) if host.part(APISERVER).healthy}
    if rings.ENCRYPTION in rotation.old and cluster.record.rotation["phase"] == SWITCH:
        steps["rewrite"][donor.name] = {
            "url": cluster.local_api_url,
            "etcdctl": cluster.program("etcd", "etcdctl"),
            "endpoints": cluster.etcd_endpoints,
            "prefix": cluster.etcd_prefix,
            "key": cluster.rings[rings.ENCRYPTION][0].public,
        }


def _finish(cluster: Cluster, stored: ClusterRecord, chosen: list[str]) -> Round:
    record = asdict(replace(stored, rotation={}, revision=stored.revision + 1))
    steps = {"claim": {host.name: record for host in _members(cluster)}, "backup": _backups(cluster)}
    summary = [f"Rotated: {', '.join(chosen)}. Earlier backups still hold the old keys."]
    return Round("The rotation is complete.", steps, summary=summary)


def _members(cluster: Cluster) -> list[Host]:
    return [host for host in cluster.hosts if host.in_reach and cluster.is_current(host)]


def _backups(cluster: Cluster) -> dict[str, dict[str, object]]:
    return {host.name: upgrade_steps.backup_on_host(cluster, host, "rotation") for host in cluster.backup_makers}
