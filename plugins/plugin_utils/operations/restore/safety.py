"""What the operator asks of `etcd_restore`, and whether that is safe."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from ....module_utils.record import FORMED, ClusterRecord
from ....module_utils.restore.state import Intent
from ...checks import checklist, servers
from ...cluster import unfinished_restore
from ...cluster.spec import Cluster
from ...cluster.survey import Survey
from ...components.control_plane import APISERVER
from ...problems import Problems
from ...settings.arguments import RestoreArguments

BUILT_BY_MISTAKE = '"A new cluster in place of the old" in docs/disaster-recovery.md'


@dataclass(frozen=True)
class Request:
    # The cluster's name, as confirmed.
    name: str
    file: str
    member: str
    fenced: list[str]
    # What the hosts remember of the cluster, if anything.
    known: ClusterRecord | None
    unfinished: Intent | None
    # The unfinished restore, if this run goes on with it.
    resumed: Intent | None
    skips_backup: bool

    @property
    def words(self) -> str:
        return _words(self.file, self.member)


def read(found: Survey, in_limit: Collection[str]) -> Request:
    cluster = found.cluster
    if outside := [host.name for host in cluster.hosts if host.name not in in_limit]:
        found.problems.refuse("A restore concerns every host. Leave out --limit.", *outside)
        found.problems.stop_if_any()
    given = found.arguments(RestoreArguments)
    name, file, member = (each.strip() for each in (given.confirm, given.etcd_backup, given.etcd_restore_from_member))
    fenced = [each.strip() for each in given.etcd_restore_fenced]
    begun = unfinished_restore.find(cluster)
    records = [host.seen.record for host in cluster.hosts if host.observation and host.seen.record]
    records = [record for record in records if record.state == FORMED] + ([begun.record] if begun else [])
    known = max(records, key=lambda record: (record.generation, record.revision), default=None)
    goes_on = begun and _words(file, member) in ("", begun.request) and unfinished_restore.seed_is_there(cluster, begun)
    return Request(name.lower(), file, member, fenced, known, begun, begun if goes_on else None, given.skip_backup)


def check(found: Survey, request: Request) -> None:
    """Also what cluster.yml would refuse later, when the old cluster has stopped."""
    cluster, problems = found.cluster, found.problems
    checklist.run(checklist.RESTORE, cluster, problems)
    _confirmed(cluster, request, problems)
    for job, hosts in (("etcd", cluster.etcd), ("control-plane", cluster.control_plane)):
        if not any(host.in_reach for host in hosts):
            problems.refuse(f"No {job} host answers. Bring one back, or put a blank one in the inventory.")
    if not request.resumed:
        _check_source(cluster, request, problems)
    lost = fenced(cluster, request, request.known.servers if request.known else {}, problems)
    if lost and not request.unfinished:
        _check_they_are_off(cluster, lost, problems)
    problems.stop_if_any()


def fenced(cluster: Cluster, request: Request, old: Mapping[str, str], problems: Problems) -> dict[str, str]:
    """The servers, of `old` or of the inventory, that this run cannot stop. The operator has to vouch for each."""
    answering = {host.address for host in cluster.hosts if host.in_reach}
    away = {host.name: host.address for host in cluster.hosts if host.is_server and not host.in_reach}
    unlisted = {} if request.unfinished else servers.unlisted(cluster)
    earlier = request.unfinished.fenced if request.unfinished else {}
    lost = {
        name: address for name, address in {**away, **earlier, **unlisted, **old}.items() if address not in answering
    }
    if undeclared := sorted(set(lost) - {*request.fenced, *earlier}):
        problems.refuse(
            "This run cannot stop them. If they came back with their old data, they could form a second cluster with "
            "the same keys. Make sure that they are off or wiped, and say so with "
            f"-e etcd_restore_fenced={','.join(sorted(lost))}",
            *undeclared,
        )
    return lost


def _check_they_are_off(cluster: Cluster, lost: Collection[str], problems: Problems) -> None:
    """A member is healthy only within a quorum. If those that answer are too few for one, the others run."""
    running = [host for host in cluster.hosts if cluster.holds_data(host) and host.part("etcd").running]
    if not cluster.quorum.is_met_by(len(running)) and cluster.healthy_members:
        problems.refuse(
            "etcd has a quorum, so at least one of them is running, and would go on as a second cluster. "
            "Put them in the inventory and within reach, or switch them off.",
            *sorted(lost),
        )


def is_over_a_working_cluster(cluster: Cluster, request: Request) -> bool:
    return bool(cluster.healthy_members) and not (request.member or request.unfinished or keys_are_lost(cluster))


def keys_are_lost(cluster: Cluster) -> bool:
    return not any(host.in_reach and host.has_all_keys for host in cluster.hosts)


def _words(file: str, member: str) -> str:
    given = {"etcd_restore_from_member": member, "etcd_backup": file}
    return " -e ".join(f"{name}={value}" for name, value in given.items() if value)


def _confirmed(cluster: Cluster, request: Request, problems: Problems) -> None:
    # The inventory may be another cluster's.
    name = request.known.name if request.known else cluster.settings.kube_cluster_name or ""
    if request.name and name in ("", request.name):
        return
    wrong = f"confirm is {request.name}, but this cluster is {name}. " if request.name else ""
    problems.refuse(
        f"{wrong}A restore replaces all that the cluster holds. To go on, pass -e confirm="
        + (name or "NAME, with the cluster's name as it stands in its backups: etcd-NAME-TIME.tar.")
        + (
            f"\n  If cluster.yml has built {name} on reinstalled hosts, see {BUILT_BY_MISTAKE}."
            if wrong and request.known
            else ""
        )
    )


def _check_source(cluster: Cluster, request: Request, problems: Problems) -> None:
    begun = request.unfinished
    if begun and begun.request and not request.words:
        problems.refuse(
            f"The restore of {begun.source} cannot go on without {begun.seed}, which had opened it. "
            f"Begin anew with -e {begun.request}, or with another source."
        )
    if request.member and request.file and not keys_are_lost(cluster):
        problems.refuse(
            "etcd_backup and etcd_restore_from_member are both given, and the hosts need no keys from a backup. "
            "Choose one."
        )
    elif request.member:
        _check_survivor(cluster, request, problems)
    elif keys_are_lost(cluster) and (whole := [h.name for h in cluster.etcd if h.in_reach and h.part("etcd").healthy]):
        problems.warn(
            "etcd is healthy and only the keys are lost, yet this takes its data back to the backup's. "
            f"To keep the data, add -e etcd_restore_from_member={whole[0]}"
        )


def _check_survivor(cluster: Cluster, request: Request, problems: Problems) -> None:
    members = [host for host in cluster.etcd if host.in_reach]
    unused = keys_are_lost(cluster) and not any(host.part(APISERVER).running for host in cluster.hosts)
    # From the hosts' records, since a restore that was abandoned early has a token that no data bears.
    records = [host.seen.record for host in members if host.seen.record]
    token = max(records, key=lambda record: record.generation).etcd_token if records else None
    holders = [
        host for host in members if (etcd := host.seen.etcd).has_data and not etcd.is_damaged and etcd.token == token
    ]
    healthy = [host.name for host in holders if host.part("etcd").healthy]
    if request.member not in (host.name for host in holders):
        remedy = f"Choose from {', '.join(host.name for host in holders)}." if holders else "Restore from a backup."
        problems.refuse(
            f"etcd_restore_from_member is {request.member}, which is no etcd host that answers and holds the "
            f"cluster's data. {remedy}"
        )
    elif healthy and unused and request.member not in healthy:
        problems.refuse(f"{request.member} is not healthy, and may lack writes. Choose from {', '.join(healthy)}.")
    elif healthy and not unused:
        problems.refuse(
            "etcd has a quorum, and a rebuild from one member would lose the writes that it takes meanwhile. "
            "Run cluster.yml, which mends the members that are broken."
        )
