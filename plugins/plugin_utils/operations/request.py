"""What an operator asks of a playbook that acts on hosts."""

from __future__ import annotations

from dataclasses import dataclass

from ..actions import Action
from ..checks import servers
from ..cluster.spec import Cluster, Host
from ..cluster.survey import Survey
from ..problems import Problems, listed
from ..settings.arguments import HostArguments, ResetArguments


@dataclass(frozen=True)
class Request:
    nodes: list[str]
    confirm: str
    in_limit: frozenset[str]
    skips_backup: bool = False

    def hosts(self, cluster: Cluster, problems: Problems) -> list[Host]:
        """Those that `node` names, or else all inside the limit. Some may not have answered."""
        named = {word: find(cluster, word) for word in self.nodes}
        for word, host in named.items():
            if not host:
                problems.refuse(f"node is {word}. Name one of {listed(each.name for each in cluster.hosts)}.")
            elif host.name not in self.in_limit:
                problems.refuse("node names it, but it is outside the limit. Leave out --limit.", host.name)
        wanted = {host.name for host in named.values() if host} if named else self.in_limit
        chosen = [host for host in cluster.hosts if host.name in wanted]
        if len(chosen) < len(cluster.hosts):
            servers.refuse_misnamed(cluster, chosen, problems)
        return chosen

    def require_confirmation(self, name: str, deed: str, problems: Problems, *hosts: str) -> None:
        if self.confirm != name:
            wrong = f"confirm is {self.confirm}, but the cluster is {name}. " if self.confirm else ""
            problems.refuse(f"{wrong}{deed} To go on, pass -e confirm={name}", *hosts)


def read(action: Action, found: Survey, group: type[HostArguments] = HostArguments) -> Request:
    given = found.arguments(group)
    found.problems.stop_if_any()
    return Request(
        nodes=[word.strip() for word in given.node],
        confirm=given.confirm.strip().lower(),
        in_limit=frozenset(action.in_limit),
        skips_backup=isinstance(given, ResetArguments) and given.skip_backup,
    )


def find(cluster: Cluster, word: str) -> Host | None:
    return next((host for host in cluster.hosts if word.lower() in (host.name.lower(), host.node_name)), None)


def left_out(hosts: list[Host]) -> list[str]:
    silent = [host.name for host in hosts if not host.observation]
    return [f"Did not answer, so this run ends as failed: {listed(silent)}."] if silent else []
