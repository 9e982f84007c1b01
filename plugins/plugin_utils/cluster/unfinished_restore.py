"""A restore that has begun and not ended."""

from __future__ import annotations

from ...module_utils.decoder import decode
from ...module_utils.restore.state import Intent
from ..problems import Problems
from .membership import RESTORE
from .spec import Cluster


def find(cluster: Cluster) -> Intent | None:
    """A server that was away when a restore ended still has its note. The others tell that it is over."""
    seen = [host.seen for host in cluster.hosts if host.is_server and host.observation]
    notes = [decode(Intent, each.restore) for each in seen if each.restore]
    latest = max(notes, key=lambda note: note.record.generation, default=None)
    passed = [each.record.generation for each in seen if each.record and not each.restore]
    if not latest or max(passed, default=-1) >= latest.record.generation:
        return None
    # Once other members serve the restored data, the loss of the first is one for cluster.yml to mend.
    served = any(
        host.part("etcd").healthy and host.seen.etcd.token == latest.record.etcd_token for host in cluster.etcd
    )
    return None if served and not seed_is_there(cluster, latest) else latest


def refuse(cluster: Cluster, problems: Problems) -> None:
    """For the other playbooks."""
    if begun := find(cluster):
        problems.refuse(
            f"The restore of {begun.source} is not finished. Finish it: {RESTORE.format(name=begun.record.name)}"
        )
        problems.stop_if_any()


def seed_is_there(cluster: Cluster, begun: Intent) -> bool:
    notes = [host.seen.restore for host in cluster.etcd if host.name == begun.seed and host.observation]
    return any(note and note["record"]["etcd_token"] == begun.record.etcd_token for note in notes)
