"""The one list of checks. Every operation goes through it before it plans.

What leaves no cluster to check, such as a bad value or name, is refused earlier, in settings/ and cluster/.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass

from ..addons import registry
from ..addons.metallb import moves
from ..addons.network_policy.addon import check_choice
from ..cluster import unfinished_restore
from ..cluster.spec import Cluster
from ..components import api_policy, backup, external_etcd, node, vip
from ..problems import WOULD_REFUSE, Problems
from . import addressing, adoption, cni_files, given_keys, immutable_flags, machines, overrides, servers, version_rules

# cluster.yml and the roles. When a restore ends in it, the restore has vouched for the servers, versions and keys.
CLUSTER, AFTER_RESTORE = "cluster", "cluster after a restore"
# The roles that prepare a machine, and need no cluster.
MACHINES = "machines"
RESTORE, ROTATE, MAINTAIN, REMOVE, RESET = "etcd_restore", "rotate", "maintain", "remove_node", "reset"
BACKUP, STOP, START, DEFRAG = "etcd_backup", "etcd_stop", "etcd_start", "etcd_defrag"
OF_ETCD = (STOP, START, DEFRAG)
# They put the inventory in place, at once or at their end.
BUILDING = (CLUSTER, AFTER_RESTORE, MACHINES, RESTORE, ROTATE)
# The survey and the swap, which look ahead to the cluster.yml that is to follow.
ADOPT = "adopt"
FITTING = (*BUILDING, ADOPT)
OPERATIONS = (*FITTING, MAINTAIN, REMOVE, RESET, BACKUP, *OF_ETCD)

# The settings on which an operation depends, if not on all. An error in another is a warning: it must not stand in the
# way of a backup. An error in one of these leaves it open which members are meant, or how a backup is to be protected.
OF_MEMBERS = r"ip|ansible_host|kube_override_hostname|etcd_(advertise_address|data_dir|member_name|external_.*)"
USED_SETTINGS = {
    BACKUP: rf"{OF_MEMBERS}|etcd_backup_.*|rclone_version|download_.*|https?_proxy.*",
    **dict.fromkeys(OF_ETCD, f"{OF_MEMBERS}|kube_cluster_name"),
}


@dataclass(frozen=True)
class Check:
    run: Callable[[Cluster, Problems], None]
    stops: Collection[str]
    # A run of cluster.yml that leaves this role out leaves out the check.
    role: str = ""


def _require_formed(cluster: Cluster, problems: Problems) -> None:
    if not cluster.stored:
        problems.refuse(
            "No host that answers belongs to a formed cluster. Run cluster.yml first or, to clean hosts, use reset."
        )
        problems.stop_if_any()


def _refuse_another_name(cluster: Cluster, problems: Problems) -> None:
    if cluster.stored and cluster.stored.name != cluster.record.name:
        problems.refuse(
            f"kube_cluster_name is {cluster.record.name}, but these hosts are the cluster {cluster.stored.name}. Is "
            f"this the right inventory? To rename the cluster, run cluster.yml with -e confirm={cluster.stored.name}",
            setting="kube_cluster_name",
        )


CHECKS = (
    # Kubespray's names that cannot be honoured. The cluster has run without them, so it can be saved and restored.
    Check(lambda _, problems: problems.insist(), (CLUSTER, MACHINES, ROTATE, ADOPT)),
    # What the cluster is. reset and etcd_restore are the ways out of any state, and ask for its name themselves.
    Check(unfinished_restore.refuse, (CLUSTER, MACHINES, ROTATE, MAINTAIN, REMOVE, *OF_ETCD)),
    Check(adoption.keep_way_back, (CLUSTER, MACHINES, ROTATE, REMOVE, RESET)),
    Check(adoption.refuse_unfinished, (MAINTAIN, *OF_ETCD)),
    Check(adoption.refuse_needless_restore, (RESTORE,)),
    Check(_require_formed, (ROTATE, MAINTAIN, REMOVE, BACKUP, *OF_ETCD)),
    Check(_refuse_another_name, (CLUSTER, ROTATE, MAINTAIN, *OF_ETCD)),
    # Who is in it. remove_node, reset and etcd_restore are how a server leaves, and each knows when it may.
    Check(servers.refuse_unlisted, (CLUSTER, ROTATE, MAINTAIN, STOP)),
    Check(servers.refuse_demoted, (ROTATE,)),
    Check(servers.refuse_any_misnamed, (MAINTAIN, *OF_ETCD)),
    Check(external_etcd.refuse_to_manage, (RESTORE, *OF_ETCD)),
    # Whether the inventory can be put in place.
    Check(machines.check, FITTING),
    Check(machines.refuse_foreign, BUILDING),
    Check(addressing.check, FITTING),
    Check(overrides.warn, (CLUSTER, MACHINES)),
    Check(cni_files.check, FITTING, "node"),
    Check(external_etcd.check, FITTING),
    Check(immutable_flags.check, FITTING, "control_plane"),
    Check(lambda cluster, problems: backup.check(cluster.settings, problems), (*FITTING, BACKUP), "control_plane"),
    Check(api_policy.check, FITTING, "control_plane"),
    Check(vip.check, FITTING, "control_plane"),
    Check(node.check, FITTING, "node"),
    Check(registry.check, FITTING, "addons"),
    Check(moves.refuse, (CLUSTER,), "addons"),
    Check(moves.warn, (AFTER_RESTORE,), "addons"),
    Check(check_choice, (CLUSTER,), "addons"),
    Check(adoption.check_runtimes, (CLUSTER, MACHINES), "containerd"),
    Check(adoption.check_upgrade, (CLUSTER,)),
    Check(given_keys.check, (CLUSTER, MACHINES)),
)


def run(
    operation: str, cluster: Cluster, problems: Problems, roles: Collection[str] | None = None, confirm: str = ""
) -> None:
    """Adds to `problems`. `roles` are those of a run of cluster.yml; `confirm` lets that rename the cluster."""
    renames = cluster.stored and confirm == cluster.stored.name
    for check in CHECKS:
        is_due = operation in check.stops and (roles is None or not check.role or check.role in roles)
        if is_due and not (renames and check.run is _refuse_another_name):
            check.run(cluster, problems)
    if roles is not None and operation != AFTER_RESTORE:
        version_rules.check(cluster, roles, problems)
    if used := USED_SETTINGS.get(operation):
        problems.excuse(lambda setting: not re.fullmatch(used, setting), WOULD_REFUSE)
