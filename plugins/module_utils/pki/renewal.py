"""Renew this host's certificates with nobody there. One host at a time does, by a lock in etcd."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from urllib.parse import urlsplit

from .. import layout, record
from ..errors import Failure
from ..etcd import peers
from ..host import changes, convergence, drift, health, lock, systemd
from ..host.part import EXTERNAL, Part, all_recorded, api_probe, recorded
from ..kube import nodes
from ..kube.api import Api
from ..status.config import Config
from . import certificate, rings

LOCK = "/keelson/renewal"
LOCK_SECONDS = 600
HEALTH_SECONDS = 300
# Each before those that need it. The first holds root's own credentials, by which the others are checked.
ORDER = ("pki", *layout.SERVERS)
# Past this share of the time that is meant for renewing, a certificate waits for no other host.
PATIENCE = 2 / 3


@dataclass(frozen=True)
class Task:
    part: Part
    due: list[certificate.Request]

    @property
    def is_urgent(self) -> bool:
        late = (replace(each, renew_before=int(each.renew_before * (1 - PATIENCE))) for each in self.due)
        return any(certificate.runs_out(each) for each in late)


def renew(config: Config, tell: Callable[[str], None]) -> None:
    if not (tasks := _tasks()) or _must_wait(tell):
        return
    if damaged := rings.judged()[1]:
        raise Failure(f"Nothing was renewed, because {', '.join(damaged)} is damaged. Run cluster.yml.")
    with ExitStack() as stack:
        try:
            stack.enter_context(config.etcd().at(*_members(config)).locked(LOCK, LOCK_SECONDS))
        except Failure as error:
            if not any(task.is_urgent for task in tasks):
                raise Failure(f"Nothing was renewed, as there is still time and etcd gives no lock: {error}") from None
            tell(f"Going on without the lock, as time is running out. {error}")
        stack.enter_context(changes.one_at_a_time())
        # A playbook may have come, or even gone, in the meantime.
        for task in [] if _must_wait(tell) else _tasks():
            _carry_out(task, config, tell)


def _must_wait(tell: Callable[[str], None]) -> bool:
    if found := lock.current():
        tell(f"Nothing was renewed, because the cluster is locked by {found}.")
    elif record.read_stored(layout.RESTORE_RECORD):
        tell("Nothing was renewed, because a restore is not finished.")
    else:
        return False
    return True


def _tasks() -> list[Task]:
    parts = all_recorded()
    found = [
        Task(parts[name], [each for each, _ in drift.due_certificates(parts[name])]) for name in ORDER if name in parts
    ]
    return [task for task in found if task.due or _holds_old_certificate(task.part)]


def _holds_old_certificate(part: Part) -> bool:
    if not (part.service and systemd.unit(part.service.unit).running):
        return False
    # Others renew those for an external etcd. etcd's lock proves them, as it is taken with them.
    paths = {*(each["path"] for each in part.certificates), *part.facts.get(EXTERNAL, ())}
    return not paths.isdisjoint(systemd.changed_since_start(part.service))


def _members(config: Config) -> list[str]:
    """As this host's member lists them. The configuration is as old as the last run that reached this host."""
    member = recorded("etcd")
    live = peers.members(member.facts["peer_url"]) if member and "peer_url" in member.facts else []
    urls = [url for each in live if not each["is_learner"] for url in each["client_urls"]]
    return urls or list(config.members.values())


def _other_api_servers(config: Config, server: Part) -> list[str]:
    """Likewise as the API lists them."""
    local, urls = server.facts["url"], list(config.api_servers.values())
    with suppress(Failure):
        live = [node for node in nodes.ranges(Api(local)).values() if node["role"] == "control-plane"]
        urls = [f"https://{node['address']}:{urlsplit(local).port}" for node in live if node["address"]] or urls
    return [url for url in urls if url != config.api_servers.get(config.name)]


def _carry_out(task: Task, config: Config, tell: Callable[[str], None]) -> None:
    service = task.part.service
    was_healthy = service is not None and health.passes(service.probe)
    is_gated = was_healthy and task.part.name == "kube-apiserver" and not task.is_urgent
    if service and is_gated and (others := _other_api_servers(config, task.part)):
        convergence.pass_gate(convergence.Gate({url: api_probe(url) for url in others}, 1), service)
    for request in task.due:
        tell(f"Renewed {request.path}, until {certificate.ensure(request).after['not_after']}.")
    began = None
    if service and _holds_old_certificate(task.part):
        tell(f"Restarting {service.unit}.")
        began = convergence.restart(service)
    if service and was_healthy:
        health.await_healthy(service, HEALTH_SECONDS, began)
        tell(f"{service.unit} is healthy.")
