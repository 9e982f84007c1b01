"""Which settings shape which part, so that a plan can say why a part changes.

No table says so: a setting shapes a part if the part comes out otherwise without it, or at another version.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace

from ...module_utils.host.part import SHAPED_BY, Part, digest_of
from ..cluster.spec import Cluster, Host
from ..cluster.versions import setting_of
from ..settings.core import Settings
from ..settings.declaration import filled
from . import work
from .assembly import ByRole, parts_of
from .bridge import NodeRange


class Tracer:
    def __init__(self, cluster: Cluster, ranges: dict[str, NodeRange]) -> None:
        self._cluster, self._ranges = cluster, ranges
        # Hosts of one kind with the same settings share the trials.
        self._tried: dict[tuple[object, ...], dict[str, list[str]]] = {}

    def traced(self, host: Host) -> ByRole:
        """The host's parts. If it has work to do, each notes the settings that shape it."""
        by_role = parts_of(self._cluster, host, self._ranges)
        if not host.in_reach or not any(work.need(host, parts) for parts in by_role.values()):
            return by_role
        kind = (host.is_etcd, host.is_control_plane, repr({**host.values, "ip": None}))
        if kind not in self._tried:
            self._tried[kind] = self._try(host, _digests(by_role))
        values = {**host.values, **{setting_of(name): version for name, version in self._cluster.versions.items()}}

        def noted(part: Part) -> Part:
            # Salted, as some settings are secret and short.
            names, salt = self._tried[kind].get(part.name, ()), self._cluster.record.id
            marks = {name: digest_of([salt, repr(values[name])])[:12] for name in names}
            return replace(part, facts={**part.facts, SHAPED_BY: marks})

        return {role: [noted(part) for part in parts] for role, parts in by_role.items()}

    def _try(self, host: Host, digests: Mapping[str, str]) -> dict[str, list[str]]:
        shaping: dict[str, list[str]] = {part: [] for part in digests}
        for name, cluster, tried in self._trials(host):
            others = _digests(parts_of(cluster, tried, self._ranges))
            for part in digests:
                shaping[part] += [name] if others.get(part) != digests[part] else []
        return shaping

    def _trials(self, host: Host) -> Iterator[tuple[str, Cluster, Host]]:
        cluster = self._cluster
        for name in host.values:
            tried = {each.name: _without(each, name) for each in (host, *cluster.control_plane)}
            yield name, replace(cluster, hosts=[tried.get(each.name, each) for each in cluster.hosts]), tried[host.name]
        for component, version in cluster.versions.items():
            record = replace(cluster.record, versions={**cluster.versions, component: f"{version}1"})
            yield setting_of(component), replace(cluster, record=record), host


def changed_settings(host: Host, part: Part) -> list[str]:
    """Those that were set, changed or taken away since the part was last put in place."""
    state = host.part(part.name)
    if state.digest == part.digest() or SHAPED_BY not in state.facts:
        return []
    was, wanted = state.facts[SHAPED_BY], part.facts.get(SHAPED_BY, {})
    # The version of a binary that comes or goes is not the reason why it does.
    names = {name for name in {*was, *wanted} if not name.endswith("_version")} | (was.keys() & wanted.keys())
    return sorted(name for name in names if was.get(name) != wanted.get(name))


def has_same_settings(host: Host, part: Part) -> bool:
    state = host.part(part.name)
    return state.digest == part.digest() or (SHAPED_BY in state.facts and not changed_settings(host, part))


def _without(host: Host, name: str) -> Host:
    values = {key: value for key, value in host.values.items() if key != name}
    return replace(host, values=values, settings=filled(Settings, values))


def _digests(by_role: ByRole) -> dict[str, str]:
    return {part.name: part.digest() for parts in by_role.values() for part in parts}
