"""Which host hands the cluster's keys to which."""

from __future__ import annotations

from dataclasses import dataclass, field

from ...module_utils import layout
from ...module_utils.pki import rings
from ...module_utils.record import FORMING
from ..problems import Problems, listed
from .membership import RESTORE
from .spec import Cluster, Host, with_most_keys


@dataclass(frozen=True)
class Handover:
    donor: Host | None = None
    # Whether the donor makes the keys that it lacks.
    makes: bool = False
    # By host, the files that it gets.
    lacking: dict[str, list[str]] = field(default_factory=dict)


def needed(host: Host) -> tuple[str, ...]:
    if host.is_control_plane:
        return layout.CLUSTER_KEYS
    return (*(layout.ETCD_KEYS if host.is_etcd else ()), *(("pki/ca.crt",) if host.is_node else ()))


def decide(cluster: Cluster, problems: Problems, etcd_is_lost: bool = False) -> Handover:
    forming = cluster.record.state == FORMING
    candidates = [host for host in cluster.control_plane if (host.in_reach if forming else cluster.is_current(host))]
    donor = with_most_keys(candidates)
    keys = donor.seen.keys if donor else {}
    complete = len(keys) == len(layout.CLUSTER_KEYS)
    if not complete and not forming:
        if not etcd_is_lost:
            restore = RESTORE.format(name=cluster.record.name)
            whole = next((h.name for h in cluster.etcd if cluster.is_current(h) and h.part("etcd").healthy), None)
            problems.refuse(
                f"The cluster {cluster.record.name} exists, but no control-plane host that answers holds its keys. "
                + "".join(
                    f"On {h.name}, {listed(h.seen.damaged_keys)} is damaged. "
                    for h in candidates
                    if h.seen.damaged_keys
                )
                + (
                    f"Bring one back, or keep etcd's data and take the keys from a backup: {restore} "
                    f"-e etcd_restore_from_member={whole}"
                    if whole
                    else f"Bring one back, or restore from a backup: {restore}"
                )
            )
        return Handover()
    lacking = {}
    for host in (host for host in cluster.hosts if host.in_reach and host is not donor):
        # A server that has missed a restore sets its keys aside as it takes the new record.
        anew = not complete or (host.is_server and not forming and not cluster.is_current(host))
        names = [name for name in needed(host) if anew or host.seen.keys.get(name) != keys[name]]
        # A worker has only a certificate, so nothing is lost by writing over it.
        other = [name for name in names if name in host.seen.keys and host.is_server]
        if other and cluster.record.rotation and cluster.is_current(host):
            playbook = rings.PLAYBOOKS[next(iter(cluster.record.rotation["old"]))]
            problems.refuse(f"A rotation was interrupted as it handed out keys. Run {playbook} to go on with it.")
        elif donor and other and not forming and cluster.is_current(host):
            problems.refuse(
                f"Its {', '.join(other)} in {layout.KUBERNETES} differs from that on {donor.name}. "
                "Move the wrong one away, and run again to have it copied.",
                host.name,
            )
        if donor and (damaged := [name for name in names if name in host.seen.damaged_keys]):
            problems.warn(f"Its {', '.join(damaged)} is damaged, and is replaced by that of {donor.name}.", host.name)
        if names:
            lacking[host.name] = names
    return Handover(donor, not complete, lacking)
