"""The plans of `undo` and `commit`. Both go by what the hosts have saved."""

from __future__ import annotations

from dataclasses import asdict, replace

from ....module_utils import layout
from ....module_utils.adoption.findings import NODE, SERVERS
from ....module_utils.record import COMMITTED, SWAPPED, UNDOING
from ...adoption.old_cluster import OldCluster, node_name
from ...checks import servers as server_checks
from ...checks.adoption import COMMAND
from ...cluster.spec import Cluster, Host
from ...phases import steps
from ...phases.plan import ClusterPlan, Plan
from ...problems import Problems, listed
from . import swap


def undo(found: Cluster, old: OldCluster, problems: Problems) -> Plan:
    stored = found.stored
    if stored and not stored.has_way_back:
        how = "committed" if stored.adoption else "built by keelson.k8s"
        problems.refuse(f"{stored.name} was {how}, so there is no way back.")
    if away := [host.name for host in found.hosts if not host.in_reach]:
        problems.refuse("An undo needs every host. Bring it back, and give no --limit.", *away)
    lost = [
        host.name for host in found.hosts if host.in_reach and host.seen.record and not old.findings[host.name].is_saved
    ]
    if lost and stored and stored.has_way_back:
        problems.refuse(f"It has lost {layout.ADOPTION}, and cannot go back. Put that back, or commit.", *lost)
    _refuse_unlisted(found, old, problems)
    problems.stop_if_any()
    cluster = Cluster([_as_saved(host, old) for host in found.hosts], stored or found.record)
    plan = ClusterPlan(problems, cluster=cluster, roles=(), parts={})
    touched = [host for host in cluster.hosts if old.findings[host.name].is_saved]
    if not touched:
        plan.summary = ["No host has been swapped, so there is nothing to undo."]
        return plan
    if stored and stored.adoption != UNDOING:
        record = asdict(replace(stored, adoption=UNDOING, revision=stored.revision + 1))
        plan[steps.ADOPT_BEGIN] = {host.name: record for host in touched if host.seen.record}
    servers, nodes = ([host for host in touched if half in old.findings[host.name].swapped] for half in (SERVERS, NODE))
    for host in sorted(servers, key=lambda host: (_serves(host), not host.is_control_plane)):
        plan[steps.RETURN_SERVERS][host.name] = asdict(swap.safeguards(cluster, host))
    swap.warn_of_pauses(cluster, servers, problems)
    for host in nodes:
        order = {"url": cluster.balancer_url, "name": node_name(host), "timeout": host.settings.kube_wait_timeout}
        plan[steps.RETURN_KUBELET][host.name] = order
    swap.in_batches(plan, steps.RETURN_KUBELET, nodes)
    plan[steps.RETURN_FILES] = plan[steps.ERASE] = {host.name: {} for host in touched}
    api = cluster.control_plane[0]
    plan[steps.RETURN_API][api.name] = swap.as_admin(old, api)
    plan.summary = [
        "The old installer has the cluster back, with all that was written meanwhile.",
        f"What stays: the packages that were installed, and the backups in {api.settings.etcd_backup_directory}.",
    ]
    return plan


def commit(cluster: Cluster, old: OldCluster, problems: Problems) -> Plan:
    stored = cluster.stored
    if not stored or stored.adoption not in (SWAPPED, COMMITTED):
        step = "undo" if stored and stored.adoption == UNDOING else "swap"
        command = COMMAND.format(name=cluster.record.name, step=step)
        said = "was built by keelson.k8s" if stored and not stored.adoption else f"is not swapped. First run: {command}"
        problems.refuse(f"There is nothing to commit: the cluster {said}.")
    elif not cluster.serving:
        problems.refuse("No API server is ready. Mend that first, with the swap, or undo it.")
    elif stored.adoption == SWAPPED:
        sick = [host.name for host in cluster.hosts if host.observation and not _is_sound(host)]
        if sick:
            problems.refuse("Not all of our services are healthy on it. Run the swap again, or undo it.", *sick)
    if outside := [host.name for host in cluster.hosts if host.observation and not host.in_reach]:
        problems.refuse("A commit concerns every host. Leave out --limit.", *outside)
    problems.stop_if_any()
    assert stored
    plan, reached = Plan(problems), [host for host in cluster.hosts if host.in_reach and host.seen.record]
    record = (
        stored if stored.adoption == COMMITTED else replace(stored, adoption=COMMITTED, revision=stored.revision + 1)
    )
    plan[steps.ADOPT_RECORD] = {
        host.name: asdict(record) for host in reached if host.seen.record != record and cluster.is_current(host)
    }
    plan[steps.COMMIT_API][cluster.serving[0].name] = {"url": cluster.local_api_url}
    plan[steps.COMMIT_HOST] = {host.name: {} for host in reached if old.findings[host.name].is_saved}
    plan.summary = [f"{stored.name} is a cluster of keelson.k8s. Run cluster.yml next, and `status` for what is left."]
    if silent := [host.name for host in cluster.hosts if not host.observation]:
        plan.summary.append(f"Did not answer: {listed(silent)}. Commit again when it is back, or use remove_node.")
    return plan


def _refuse_unlisted(cluster: Cluster, old: OldCluster, problems: Problems) -> None:
    """They would be left on our units, without the certificates that those need."""
    known = {node_name(host) for host in cluster.hosts if host.observation}
    lacking = {*server_checks.unlisted(cluster), *(old.view.get("nodes", {}).keys() - known)}
    if lacking and old.has_begun and all(host.observation for host in cluster.hosts):
        problems.refuse(f"The inventory lacks {listed(sorted(lacking))}. Put that back, or delete a Node that is gone.")


def _as_saved(host: Host, old: OldCluster) -> Host:
    """Its jobs and addresses by its findings, whatever has become of adopted.yml."""
    found = old.findings[host.name]
    port = int(found.flag("kube-apiserver", "secure-port", "6443"))
    peer = found.flag("etcd", "initial-advertise-peer-urls").removeprefix("https://").partition(":")[0]
    return replace(
        host,
        address=found.flag("kube-apiserver", "advertise-address", host.address),
        is_etcd="etcd" in found.programs,
        is_control_plane="kube-apiserver" in found.programs,
        settings=replace(host.settings, kube_apiserver_port=port, etcd_advertise_address=peer or None),
    )


def _serves(host: Host) -> bool:
    return all(
        host.part(name).healthy
        for name, has in (("etcd", host.is_etcd), ("kube-apiserver", host.is_control_plane))
        if has
    )


def _is_sound(host: Host) -> bool:
    return _serves(host) and (not host.is_node or host.part("kubelet").healthy)
