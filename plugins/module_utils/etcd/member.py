"""A member's first start: to bootstrap a cluster, or as a learner in one that exists."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from .. import files, https, layout, record
from ..errors import Failure
from ..host import convergence, health, staging, systemd
from ..host.changes import Changes
from ..host.part import Part, Service, remember
from ..host.placement import Placement
from ..waiting import NotYet, wait_for
from . import peers
from .ctl import Etcdctl, Member
from .snapshot import set_aside

T = TypeVar("T")


@dataclass(frozen=True)
class FirstStart:
    part: Part
    token: str
    # Name to peer URL of all first members. Empty for a join.
    first_members: Mapping[str, str]
    # For a join: the members to ask, and the peer URLs and names of the hosts that still have no data.
    endpoints: Sequence[str]
    blank: Sequence[str]
    etcdctl: str
    timeout: int


def bootstrap(order: FirstStart, changes: Changes) -> None:
    """Does not wait: a first member is healthy only once the others have started."""
    if (cluster := record.load()) and cluster.state == record.FORMED:
        raise Failure(f"Since this host was read, the cluster {cluster.name} has formed. Is another run going on?")
    _prepare(order.part, changes)
    _clear(order.part, changes)
    if changes.make("bootstrap etcd"):
        _start_first(order, "new", order.first_members)


def await_quorum(order: FirstStart, changes: Changes) -> None:
    if order.part.service and not changes.check:
        health.await_healthy(order.part.service, order.timeout)


def join(order: FirstStart, changes: Changes) -> None:
    part, peer_url = order.part, order.part.facts["peer_url"]
    _prepare(part, changes)
    if not changes.make(f"add {part.facts['name']} to etcd as a learner, and promote it"):
        return
    assert part.service
    ctl = Etcdctl(order.etcdctl, order.endpoints, *layout.ETCD_CREDENTIALS)
    if peer_url not in order.blank:
        # An earlier run stopped between the learner's start and its promotion.
        began = convergence.restart(part.service)
    else:
        _clear(part, changes)
        members = _insist("etcd to take a learner", order.timeout, lambda: _register(ctl, order))
        others = {each.name or each.id: each.peer_urls[0] for each in members if peer_url not in each.peer_urls}
        began = _start_first(order, "existing", {**others, part.facts["name"]: peer_url})
    try:
        _await_serving(part.service, part.facts["data_dir"], order.timeout)
        _insist("the learner to catch up", order.timeout, lambda: _promote(ctl, peer_url))
    except Failure as error:
        raise Failure(f"{error}\nIts journal says:\n{systemd.last_words(part.service.unit, began)}") from None
    health.await_healthy(part.service, order.timeout, began)


def remove(ctl: Etcdctl, peer_url: str, timeout: float) -> None:
    def attempt() -> None:
        if leaving := _member_at(ctl.members(), peer_url):
            ctl.run("member", "remove", leaving.id)

    _insist(f"etcd to let the member at {peer_url} go", timeout, attempt)


def _prepare(part: Part, changes: Changes) -> None:
    staging.stage([part], changes)
    convergence.place(Placement(part), changes)
    if not changes.check:
        remember(part)


def _clear(part: Part, changes: Changes) -> None:
    if changes.check:
        return
    systemd.control("stop", "etcd.service")
    if aside := set_aside(part.facts["data_dir"]):
        changes.make(f"set the old data aside in {aside}")


def _start_first(order: FirstStart, state: str, members: Mapping[str, str]) -> float:
    """The unit deletes this file as it starts, and without it refuses to start on an empty directory."""
    assert order.part.service
    cluster = ",".join(f"{name}={url}" for name, url in members.items())
    variables = {"CLUSTER": cluster, "CLUSTER_STATE": state, "CLUSTER_TOKEN": order.token}
    peers.mark_data(order.token)
    text = "".join(f"ETCD_INITIAL_{name}={value}\n" for name, value in variables.items())
    files.write(layout.ETCD_FIRST_START, text.encode(), 0o644)
    return convergence.restart(order.part.service)


def _register(ctl: Etcdctl, order: FirstStart) -> list[Member]:
    """All blank members go first, since older etcd adds none while a member is dead."""
    peer_url = order.part.facts["peer_url"]
    for member in ctl.members():
        awaited = member.is_learner and not member.name and peer_url in member.peer_urls
        if not awaited and {member.name, *member.peer_urls}.intersection(order.blank):
            ctl.run("member", "remove", member.id)
    if not _member_at(ctl.members(), peer_url):
        ctl.run("member", "add", order.part.facts["name"], "--learner", f"--peer-urls={peer_url}")
    return ctl.members()


def _await_serving(service: Service, data_dir: str, timeout: float) -> None:
    """A learner serves once it sees its own name in the log.

    If that entry reaches it inside the leader's snapshot, it says its name again after ten seconds, or as it starts.
    """
    probe, snapshots, restarted = service.probe, Path(data_dir, "member", "snap"), False
    assert probe

    def attempt() -> None:
        nonlocal restarted
        # The database that came with a snapshot is renamed as it is taken into use.
        has_snapshot = any(snapshots.glob("*.snap")) and not any(snapshots.glob("*.snap.db"))
        try:
            https.request(
                probe.url.replace("/readyz", "/version"), probe.ca, probe.client, timeout=3 if restarted else 0.3
            )
        except NotYet:
            if has_snapshot and not restarted:
                restarted = bool(convergence.restart(service))
            raise

    wait_for("the learner to serve", attempt, timeout, 0.1)


def _promote(ctl: Etcdctl, peer_url: str) -> None:
    me = _member_at(ctl.members(), peer_url)
    if not me or not me.name:
        raise Failure("it has not made itself known to the other members")
    if me.is_learner:
        ctl.run("member", "promote", me.id)


def _member_at(members: Sequence[Member], peer_url: str) -> Member | None:
    return next((member for member in members if peer_url in member.peer_urls), None)


def _insist(what: str, timeout: float, step: Callable[[], T]) -> T:
    """etcd refuses changes of membership for some seconds after each restart or join."""

    def attempt() -> T:
        try:
            return step()
        except Failure as error:
            raise NotYet(str(error)) from None

    return wait_for(what, attempt, timeout, 0.5)
