"""A restore from the moment that it is recorded. Each step takes its host's share of the plan, and can be repeated."""

from __future__ import annotations

from typing import Any

from .. import commands, files, layout, record
from ..decoder import decode
from ..errors import Failure
from ..etcd import defrag, member, peers, restarts, snapshot
from ..host import convergence, systemd
from ..host.changes import Changes
from ..kube import leftovers
from ..kube.api import Api
from ..pki import keys
from . import state, verification
from .preparation import etcdctl
from .state import WORK

# In their starting order.
SERVERS = [f"{name}.service" for name in layout.SERVERS]


def halt(order: dict[str, Any], changes: Changes) -> None:
    """Disabled too, or a reboot would bring the old data back to life."""
    present = [name for name, unit in systemd.units(SERVERS).items() if unit.exists]
    if present and changes.make(f"stop {', '.join(present)}"):
        systemd.control("disable", *present)
        # An API server would first let balancers turn to the others, which stop too, or wait for a lost quorum.
        for unit in reversed(present):
            restarts.stop_promptly(unit)
        systemd.control("stop", *present)
        # It refuses the units that have ended in time, and been unloaded.
        commands.attempt(["systemctl", "reset-failed", *present])


def adopt(order: dict[str, Any], changes: Changes) -> dict[str, Any]:
    """Take the restored cluster's record and keys, and put the data that it undoes out of reach.

    The seed need not wait for the others to do so: their members are stopped and disabled.
    """
    wanted = record.ClusterRecord(**order["record"])
    if order["data_dir"] and peers.data_token() != wanted.etcd_token:
        aside = snapshot.set_aside(order["data_dir"])
        if aside:
            changes.make(f"set the old data aside in {aside}")
    record.claim(wanted, changes)
    keys.accept(order["keys"], changes)
    convergence.converge(decode(convergence.Convergence, order["converge"]), changes)
    return _seed(order["seed"], changes) if order["seed"] else {}


def _seed(order: dict[str, Any], changes: Changes) -> dict[str, Any]:
    """Start etcd on the snapshot, as its only member. cluster.yml adds the others as it would blank ones."""
    begun = _recorded()
    token, name, peer_url = begun.record.etcd_token, order["name"], order["peer_url"]
    if peers.data_token() != token and changes.make(f"restore {begun.source}"):
        source = verification.Opened(WORK / token).snapshot
        if files.sha256(source) != begun.snapshot_sha256:
            raise Failure(f"{source} has changed since it was proved. Begin anew: name another backup, or a copy.")
        alone = snapshot.Membership(name, [peer_url], f"{name}={peer_url}", token, begun.bump)
        snapshot.restore(order["etcdutl"], source, order["data_dir"], alone, "etcd", "etcd")
        peers.mark_data(token)
    convergence.converge(decode(convergence.Convergence, order["converge"]), changes)
    ctl = etcdctl(**order["member"])
    alarms = {alarm.kind for alarm in ctl.alarms()}
    if alarms and changes.make("clear the snapshot's alarms"):
        if alarms == {"NOSPACE"}:
            defrag.defragment(ctl)
        defrag.disarm(ctl)
    return {"cautions": [f"The snapshot had the alarm {kind}, which is now cleared." for kind in sorted(alarms)]}


def resume(order: dict[str, Any], changes: Changes) -> dict[str, Any]:
    """One step, so that a second member joins while another host starts its API server."""
    if "join" in order:
        member.join(decode(member.FirstStart, order["join"]), changes)
        return {}
    return _tidy(order["tidy"], changes)


def _tidy(order: dict[str, Any], changes: Changes) -> dict[str, Any]:
    """Start one API server and no controller, so that cluster.yml plans with the restored Nodes."""
    convergence.converge(decode(convergence.Convergence, order["converge"]), changes)
    api, cautions = Api(order["url"]), []
    try:
        leftovers.release_leaders(api, changes)
        leftovers.remove_servers(api, order["nodes"], changes)
    except Failure as error:
        # A restored webhook may be out of reach until the nodes are back.
        cautions.append(f"Nodes of lost hosts are removed at the end, because: {error}")
    unknown = [order["enrolled"][name] for name in leftovers.unknown(api, order["enrolled"])]
    return {"unknown": unknown, "removed": not cautions, "cautions": cautions}


def stop_kubelet(order: dict[str, Any], changes: Changes) -> None:
    """A kubelet completes its Node only as it starts. cluster.yml starts it; its containers run on."""
    if changes.make("stop kubelet.service"):
        systemd.control("stop", "kubelet.service")


def settle(order: dict[str, Any], changes: Changes) -> None:
    api = Api(order["url"])
    leftovers.remove_servers(api, order["nodes"], changes)
    leftovers.await_endpoints_without(api, order["addresses"], order["timeout"])


def _recorded() -> state.Intent:
    stored = record.read_stored(layout.RESTORE_RECORD)
    if stored is None:
        raise Failure(f"{layout.RESTORE_RECORD} has gone during the restore. Is another run going on?")
    return decode(state.Intent, stored)
