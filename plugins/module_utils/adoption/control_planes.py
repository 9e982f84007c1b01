"""A host's etcd member and control plane go to our units and back, on the same data."""

from __future__ import annotations

import glob
import os
import signal
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from .. import commands, layout
from ..errors import Failure
from ..etcd import restarts
from ..host import convergence, health, processes, systemd, unit_files
from ..host.changes import Changes
from ..host.convergence import Convergence, Gate, Member
from ..host.part import DAEMONS, Probe, Service, forget
from ..kube.api import Api
from ..waiting import NotYet, wait_for
from . import archive, cluster_view, inspection, old_units
from .findings import APISERVER, ETCD, SERVERS

# For the requests that an old server has begun. It would wait a minute for its watches.
GRACE_SECONDS = 3
TOKENS = "/var/lib/kubelet/pods/*/volumes/kubernetes.io~projected/kube-api-access-*/token"


@dataclass(frozen=True)
class Safeguards:
    timeout: int
    # Each by the name of the part. A probe holds for the old server as for ours.
    gates: dict[str, Gate]
    probes: dict[str, Probe]
    member: Member | None


@dataclass(frozen=True)
class ServerSwap:
    safeguards: Safeguards
    converge: Convergence


def swap_servers(order: ServerSwap, changes: Changes) -> None:
    if not changes.make(f"move {', '.join(part.name for part in order.converge.parts)} to our units"):
        return
    saved, safe = archive.required(), order.safeguards
    programs = saved.findings.programs
    old = [name for name in layout.SERVERS if name in programs and not unit_files.own(DAEMONS[name])]
    if old:
        _pass_gates(safe)
    with _old_credentials(saved) as clients:
        saved.note(SERVERS, True)
        try:
            # kubeadm's API server asks only the member on its own host.
            _end_pods(saved, [name for name in old if name != ETCD], safe.timeout)
            if ETCD in old:
                _step_down(safe, changes)
                if programs[ETCD].manifest:
                    _end_pods(saved, [ETCD], safe.timeout)
                else:
                    _stop_member()
                    old_units.shadow(ETCD)
                commands.run(["chown", "--recursive", "-H", "etcd:etcd", saved.findings.flag(ETCD, "data-dir")])
            convergence.converge(order.converge, changes)
            for what, client in clients.items():
                wait_for(f"our API server to accept {what}", partial(_use, client), 30)
        except Failure as error:
            try:
                _give_back(saved, safe, changes)
            except Failure as worse:
                raise Failure(f"{error}\nIts old servers were put back, to no avail: {worse}") from None
            raise Failure(f"{error}\nIt was rolled back to its old servers, which are healthy again.") from None


def return_servers(order: Safeguards, changes: Changes) -> None:
    if changes.make("give etcd and the control plane back"):
        _pass_gates(order)
        _give_back(archive.required(), order, changes)


def _give_back(saved: archive.Archive, safe: Safeguards, changes: Changes) -> None:
    programs = {name: saved.findings.programs[name] for name in layout.SERVERS if name in saved.findings.programs}
    ours = [DAEMONS[name] for name in programs if unit_files.own(DAEMONS[name])]
    if others := [unit for unit in ours if unit != DAEMONS[ETCD]]:
        systemd.control("disable", "--now", *others)
    if DAEMONS[ETCD] in ours:
        _step_down(safe, changes)
        _stop_member()
        if programs[ETCD].manifest:
            systemd.control("disable", DAEMONS[ETCD])
    commands.attempt(["systemctl", "reset-failed", *ours] if ours else ["true"])
    # Our users are about to go, and their numbers may be given to others.
    for written in filter(os.path.exists, (saved.findings.flag(ETCD, "data-dir"), layout.API_LOGS)):
        commands.run(["chown", "--recursive", "-H", "root:root", written])
    manifests = {program.manifest for program in programs.values()}
    saved.put_back(set(saved.halves[SERVERS]) - manifests)
    systemd.control("daemon-reload")
    for name, program in programs.items():
        forget(name)
        if program.manifest:
            saved.put_back([program.manifest])
        else:
            systemd.control("reenable", DAEMONS[name])
            systemd.control("start", "--no-block", DAEMONS[name])
        # One after another, or the next would crash and be held back by the kubelet.
        wait_for(f"the old {name} to be healthy", partial(_require_serving, name, safe.probes.get(name)), safe.timeout)
    saved.note(SERVERS, False)


def _require_serving(name: str, probe: Probe | None) -> None:
    if not processes.servers()[name]:
        raise NotYet("it does not listen. See `journalctl -u kubelet` and /var/log/pods.")
    if probe:
        health.check(probe)


def _pass_gates(safe: Safeguards) -> None:
    for name, gate in safe.gates.items():
        if health.passes(safe.probes[name]):
            convergence.pass_gate(gate, Service(name))


def _step_down(safe: Safeguards, changes: Changes) -> None:
    member = safe.member
    if member and health.passes(safe.probes[ETCD]) and (heir := restarts.step_down(member.etcdctl, member.client_url)):
        changes.make(f"hand the lead to {heir}")


def _stop_member() -> None:
    restarts.stop_promptly(DAEMONS[ETCD])
    systemd.control("stop", DAEMONS[ETCD])


def _end_pods(saved: archive.Archive, names: Sequence[str], timeout: float) -> None:
    """The kubelet stops a static pod in its own time."""
    running = [process for name in names for process in processes.servers()[name]]
    for name in names:
        Path(saved.findings.programs[name].manifest).unlink(missing_ok=True)

    def closed() -> None:
        if listening := [name for name, found in processes.servers().items() if found and name in names]:
            raise NotYet(f"{', '.join(listening)} still listens")

    def ended() -> None:
        if alive := [str(process.pid) for process in running if process.is_alive]:
            raise NotYet(f"the processes {', '.join(alive)}")

    wait_for("the kubelet to stop the old static pods", closed, timeout)
    try:
        wait_for("the old servers to end", ended, GRACE_SECONDS, 0.1)
    except Failure:
        for process in (process for process in running if process.is_alive):
            with suppress(ProcessLookupError):
                os.kill(process.pid, signal.SIGKILL)
        wait_for("the old servers to end", ended, timeout, 0.1)


@contextmanager
def _old_credentials(saved: archive.Archive) -> Iterator[dict[str, Api]]:
    """Those that work before the swap have to work after it."""
    with ExitStack() as stack:
        clients = {}
        if APISERVER in saved.findings.programs:
            url, admin = inspection.api_url(saved.findings), archive.COPIES + layout.ADMIN_KUBECONFIG
            clients["the old admin.conf"] = stack.enter_context(cluster_view.as_admin(url, kubeconfig=admin))
            # Of the oldest pod, which is the least likely to end meanwhile.
            for path in sorted(glob.glob(TOKENS), key=lambda path: os.path.getmtime(Path(path).parents[1]))[:1]:
                clients["a pod's old token"] = Api(url, token=Path(path).read_text())
        yield {what: client for what, client in clients.items() if _works(client)}


def _use(client: Api) -> None:
    # Any user may read the first. The server decrypts what it lists.
    client.call("GET", "/api" if client.token else "/api/v1/secrets?limit=100")


def _works(client: Api) -> bool:
    try:
        _use(client)
    except Failure:
        return False
    return True
