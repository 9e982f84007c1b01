"""Make a part so: gate, restart, check, else roll back."""

from __future__ import annotations

import json
import os
import re
import time
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from .. import commands, files, layout, proxy
from ..errors import Failure
from ..etcd import peers, restarts
from ..etcd.restarts import OneWay
from ..kube.own_node import OwnNode
from ..pki import certificate, keys, kubeconfig
from ..record import ClusterRecord, claim
from ..waiting import NotYet, wait_for
from . import binaries, firewall, health, images, ledger, staging, systemd
from .changes import Changes
from .part import File, Part, Probe, Service, recorded, remember
from .placement import Placement, write
from .trials import Trial, refuse_faults

GATE_SECONDS = 30
# A service that was just found sick may only be waiting for another that has since been started.
RECOVERY_SECONDS = 20


@dataclass(frozen=True)
class Gate:
    """A healthy service goes down only while `needed` of its peers are healthy."""

    peers: dict[str, Probe]
    needed: int


@dataclass(frozen=True)
class Member:
    etcdctl: str
    client_url: str


@dataclass(frozen=True)
class Convergence:
    timeout: int
    # Only staged.
    staged: list[Part] = field(default_factory=list)
    parts: list[Part] = field(default_factory=list)
    # By the name of the part.
    gates: dict[str, Gate] = field(default_factory=dict)
    # Good for one start, such as a join token. The parts restart with them, but do not keep them.
    passes: list[File] = field(default_factory=list)
    # Others that suffer from a restart. One that was healthy has to be so again before the next host restarts.
    dependants: list[Probe] = field(default_factory=list)
    # The member of etcd that the part is. It hands over the lead before it restarts.
    member: Member | None = None
    # The Node whose kubelet the part is. If it was Ready, it has to be so again.
    node: OwnNode | None = None
    # For an etcd member that goes up a minor version.
    one_way: OneWay | None = None
    # Whether the kubelet that the part is has to ask for new certificates.
    recertify: bool = False
    # Sealed: the variables that name a proxy, and the site's servers.
    proxy: str = ""
    # For an etcd member that has lost the note of its data's token.
    data_token: str = ""
    # The cluster's record and, sealed, its keys. The host takes them first.
    record: ClusterRecord | None = None
    keys: str | None = None
    # The configurations in which the operator has had a hand.
    trials: list[Trial] = field(default_factory=list)
    # Images that the node will soon run.
    early_pulls: list[str] = field(default_factory=list)


def converge(order: Convergence, changes: Changes) -> None:
    proxy.take(order.proxy)
    if order.record:
        claim(order.record, changes)
    if order.keys is not None:
        keys.accept(order.keys, changes)
    if order.data_token and changes.make(f"write {layout.ETCD_DATA_RECORD} again"):
        peers.mark_data(order.data_token)
    staging.stage([*order.staged, *order.parts], changes)
    for trial in order.trials:
        refuse_faults(trial)
    for file in order.passes:
        if changes.make(f"write {file.path}"):
            write(file)
    dependants = [probe for probe in order.dependants if health.passes(probe)]
    for part in order.parts:
        _converge_part(part, order, changes)
    systemd.catch_up([part.service.unit for part in order.parts if part.service and not changes.check])
    if not changes.check:
        images.pull_early(order.early_pulls)
    for probe in dependants:
        wait_for(f"{probe.url} to be healthy again", partial(health.check, probe), order.timeout)


def _converge_part(part: Part, order: Convergence, changes: Changes) -> None:
    placement = Placement(part)
    if part.service:
        _converge_service(placement, part.service, order, changes)
    else:
        place(placement, changes)
    binaries.clear(placement.former, part, changes)
    if placement.former.digest() != part.digest() and changes.make(f"record {part.name}"):
        remember(part)


def place(placement: Placement, changes: Changes) -> None:
    """All but the start of the service."""
    part, former = placement.part, placement.former
    if not changes.check and not recorded(part.name):
        if "root" in part.facts and any(Path(part.facts["root"]).glob("io.containerd.*")):
            ledger.note(ledger.INHERITED, [part.facts["root"]])
        # From here on, what is found of this part is ours and not another installer's.
        remember(Part(part.name))
    retired = former.service.unit if former.service and not part.service else None
    if retired and systemd.unit(retired).exists and changes.make(f"stop {retired}"):
        systemd.control("disable", "--now", retired)
    firewall.refuse_to_harm(part, former)
    placement.carry_out(changes)
    firewall.settle(part, former, bool(placement.paths), changes)
    if part.service and not systemd.unit(part.service.unit).enabled and changes.make(f"enable {part.service.unit}"):
        systemd.control("enable", "--no-reload", part.service.unit)


def restart(service: Service, is_read: bool = False) -> float:
    """Returns when it began. The caller's wait tells of a failure, with the journal."""
    began = time.time()
    if not is_read:
        systemd.control("daemon-reload")
    commands.attempt(["systemctl", "restart", service.unit], timeout=300)
    return began


def _reload(service: Service) -> float:
    began = time.time()
    systemd.control("reload", service.unit)
    return began


def _converge_service(placement: Placement, service: Service, order: Convergence, changes: Changes) -> None:
    gate, timeout = order.gates.get(placement.part.name), order.timeout
    found = systemd.unit(service.unit)
    running = found.running
    # Ask in the old way: the new address or port is not served yet.
    former = placement.former.service or service
    expired = any(certificate.runs_out(replace(request, renew_before=0)) for request, _ in placement.certificates)
    healthy = running and _recovers(former, 0 if changes.check or expired else RECOVERY_SECONDS)
    unit_file = os.path.join(layout.UNITS, service.unit)
    inputs = {*service.watch, *former.watch, unit_file}
    rewritten = order.passes or order.recertify or inputs & placement.rewritten
    restarting = not healthy or bool(rewritten) or systemd.is_stale(service)
    disturbs = healthy and not changes.check
    if gate and disturbs and (restarting or placement.certificates):
        pass_gate(gate, service)
    leaving = order.member if disturbs and restarting else None
    if leaving and (heir := restarts.step_down(leaving.etcdctl, leaving.client_url)):
        changes.make(f"hand the lead to {heir}")
    pods = order.node.ready_pods() if order.node and disturbs and restarting else None
    same_unit = any(systemd.started_from(service).get(unit_file) == file.digest for file in placement.part.files)
    reloads = healthy and same_unit and systemd.unit(service.unit).can_reload
    try:
        place(placement, changes)
        if order.recertify and changes.make("drop the kubelet's certificates"):
            _drop_kubelet_certificates(has_token=bool(order.passes))
        began = None
        if restarting and changes.make(f"{'reload' if reloads else 'restart' if running else 'start'} {service.unit}"):
            if order.member and order.dependants and healthy:
                systemd.control("daemon-reload")
                restarts.stop_promptly(service.unit)
                is_read = True
            else:
                # systemd reads a new unit when it is first named.
                is_read = found.unknown or (same_unit and not systemd.is_behind(service.unit))
            began = _reload(service) if reloads else restart(service, is_read)
        if not changes.check and (restarting or placement.certificates):
            health.await_healthy(service, timeout, began)
        if order.node and began and pods is not None:
            order.node.await_return(began, pods, timeout)
    except Failure as error:
        if not (healthy and placement.paths):
            raise
        if order.one_way and order.one_way.is_passed():
            raise Failure(f"{error}\n{order.one_way.advice}") from None
        placement.roll_back()
        try:
            health.await_healthy(former, timeout, _reload(former) if reloads else restart(former))
        except Failure as worse:
            advice = f"\n{order.one_way.advice}" if order.one_way else ""
            raise Failure(f"{error}\nIt was rolled back to its previous files, to no avail: {worse}{advice}") from None
        raise Failure(f"{error}\nIt was rolled back to its previous files, and is healthy again.") from None


def _recovers(service: Service, seconds: float) -> bool:
    try:
        health.await_healthy(service, seconds)
    except Failure:
        return False
    return True


def pass_gate(gate: Gate, service: Service) -> None:
    def enough() -> None:
        sick = [name for name, probe in gate.peers.items() if not health.passes(probe)]
        if len(gate.peers) - len(sick) < gate.needed:
            raise NotYet(f"it is not healthy on {', '.join(sick)}. Mend that first; this host was left as it is.")

    wait_for(f"{service.unit} on {gate.needed} other hosts, so that it can restart here", enough, GATE_SECONDS, 1)


def _drop_kubelet_certificates(has_token: bool) -> None:
    """Without a token it asks in its own name, with its old certificate, which stays under a dated file name."""
    if not has_token:
        server = re.findall(r"https://[\w.:]+", Path(layout.KUBELET_KUBECONFIG).read_text())[0]
        user = dict.fromkeys(("client-certificate", "client-key"), os.path.realpath(layout.KUBELET_CLIENT))
        files.write(layout.BOOTSTRAP_KUBECONFIG, json.dumps(kubeconfig.of_node(server, user)).encode(), 0o600)
    for path in (layout.KUBELET_CLIENT, layout.KUBELET_SERVING):
        Path(path).unlink(missing_ok=True)
