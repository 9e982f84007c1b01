"""From an inventory that may be Kubespray's to our settings alone, with a verdict on each of its other names."""

from __future__ import annotations

import fnmatch
import functools
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from ...problems import Problems
from .. import parser
from ..declaration import Declaration
from ..parser import Declared, Values
from . import (
    addons,
    api_access,
    cilium,
    containerd,
    control_plane,
    facts,
    nodes,
    pod_networks,
    services,
    shared_names,
    verdicts,
)
from .verdicts import HONOURED, IGNORED, REFUSED, Name

# By the title that docs/kubespray.md gives them.
TOPICS = {
    "Access, admission and audit": api_access,
    "The control plane and etcd": control_plane,
    "Nodes": nodes,
    "Services and DNS": services,
    "containerd": containerd,
    "flannel and Calico": pod_networks,
    "Cilium": cilium,
    "Add-ons": addons,
}
WAIVER, NETWORK = "kubespray_ignore", "kube_network_plugin"
# By name, the network whose traffic it encrypts.
ENCRYPTING = {
    "calico_wireguard_enabled": "calico",
    "cilium_encryption_enabled": "cilium",
    "cilium_ipsec_enabled": "cilium",
}
SECRET = r"pass(word|phrase)?\b|secret(?!_data)|token(?!_auth)|_key\b|_auth\b|extra_args|_config\b"
UNREAD = verdicts.ignored("", "unread")["unread"]


@dataclass(frozen=True)
class Unknown:
    """In place of a value whose expression fails, which matters only if the name counts."""

    reason: str


@functools.cache
def listed() -> dict[str, Name]:
    """The names that a topic speaks of."""
    written = {name: each for topic in TOPICS.values() for name, each in topic.NAMES.items()}
    found = {}
    for pattern in sorted((name for name in written if "*" in name), key=len):
        found.update(dict.fromkeys(fnmatch.filter(facts.names(), pattern), written[pattern]))
    return {**found, **{name: each for name, each in written.items() if "*" not in name}}


@functools.cache
def names() -> frozenset[str]:
    return facts.names().union(listed())


def verdict_on(name: str) -> Name:
    return listed().get(name, UNREAD)


def worth_suggesting() -> list[str]:
    """For a name that is misspelt."""
    return [name for name, each in listed().items() if each.verdict != IGNORED]


def is_needed(name: str) -> bool:
    """Whether its value decides anything, beyond being the default or not."""
    return verdict_on(name).needs_value or name in facts.switches()


def read(declared: Declared, variables: Mapping[str, Values], problems: Problems) -> dict[str, Values]:
    """Each host's values of `declared`, which are our settings."""
    foreign = names().difference(parser.plain_spellings(declared))
    own = {host: {name: given[name] for name in given if name not in foreign} for host, given in variables.items()}
    values = parser.read(declared, {host: shared_names.respelt(given) for host, given in own.items()}, problems)
    patterns: list[str] = next((each[WAIVER] for each in values.values() if WAIVER in each), [])
    present = {name for given in variables.values() for name in given if name in foreign}
    matched = {name for pattern in patterns for name in fnmatch.filter(present, pattern)}
    # A pattern that was meant for a warning must not take a protection along.
    present -= {name for name in matched if name in patterns or verdict_on(name).verdict != HONOURED}
    theirs = {host: {name: given[name] for name in given if name in present} for host, given in variables.items()}
    judge = _Judge(declared, theirs)
    counted = {host: judge.counted(host, given, values[host]) for host, given in theirs.items()}
    parsed = parser.read({name: _declaration(name) for name in sorted(present)}, counted, judge.unmet)
    settings = {host: judge.settings(host, values[host], parsed[host]) for host in variables}
    everyones = {name: value for each in (*values.values(), *theirs.values()) for name, value in each.items()}
    if NETWORK not in everyones and (asking := _for_calico(everyones)):
        problems.decline(
            f"{asking[0]} is for Calico, which is the default of Kubespray but not here. Set {NETWORK}.",
            setting=NETWORK,
        )
    else:
        for host in variables:
            _refuse_idle_encryption({**theirs[host], **values[host]}, problems)
    for problem in judge.unmet.refusals:
        problems.decline(
            f"{problem.sentence} To go on without it, list it in {WAIVER}.", *problem.hosts, setting=problem.setting
        )
    if judge.ignored:
        problems.warn(
            f"These settings of Kubespray have no effect here: {', '.join(sorted(judge.ignored))}. See "
            f"docs/kubespray.md for what to use instead, and list them in {WAIVER} to hear no more of them."
        )
    for host in variables:
        shared_names.conclude({**values[host], **parsed[host]}, settings[host], problems)
    if present:
        shared_names.warn_of_prefixes(next(iter(settings.values())), problems)
    return settings


def _for_calico(given: Values) -> list[str]:
    """An inventory that names no network means Calico there, and would get flannel here."""
    return [
        name
        for name, value in sorted(given.items())
        if "calico" in dict(facts.of(name).switches).get(NETWORK, ())
        and not (name in listed() and verdict_on(name).verdict == IGNORED)
        and not (isinstance(value, Unknown) or facts.is_default(name, value))
    ]


def _refuse_idle_encryption(given: Values, problems: Problems) -> None:
    """Other names of a network that is not chosen pass quietly. With these, traffic would go unencrypted unawares."""
    network = given.get(NETWORK, "flannel")
    if network == "foreign" or (network, given.get("flannel_backend_type")) == ("flannel", "wireguard"):
        return
    asking = {
        name: own for name, own in ENCRYPTING.items() if facts.normal(given.get(name)).lower() in ("true", "1", "y")
    }
    if asking and not any(network.startswith(own) for own in asking.values()):
        problems.decline(
            f"{min(asking)} asks to encrypt the pods' traffic, but has no effect with {NETWORK} {network}. Set "
            f"{NETWORK} to {asking[min(asking)]}, or to flannel with flannel_backend_type: wireguard, or set it false.",
            setting=min(asking),
        )


class _Judge:
    def __init__(self, declared: Declared, theirs: Mapping[str, Values]) -> None:
        self.unmet = Problems()
        self.ignored: set[str] = set()
        self._declared = declared
        # A switch in the group k8s_cluster also holds for what a host of etcd has from the group all.
        shared = {name for name in facts.switches() if not (name in listed() and verdict_on(name).per_host)}
        self._shared = {name: given[name] for given in theirs.values() for name in shared.intersection(given)}

    def counted(self, host: str, given: Values, ours: Values) -> Values:
        """Without what is switched off, and without what is not honoured and at its default."""
        found = {}
        for name, value in given.items():
            verdict = verdict_on(name).verdict
            if verdict != HONOURED and facts.is_default(name, value):
                continue
            if not all(self._state(switch, given, ours) in wanted for switch, wanted in facts.of(name).switches):
                continue
            if not isinstance(value, Unknown):
                found[name] = value
            elif verdict in (HONOURED, REFUSED):
                self.unmet.refuse(f"{name} cannot be worked out: {value.reason.rstrip('.')}.", host, setting=name)
            else:
                self.ignored.add(name)
        return found

    def _state(self, switch: str, given: Values, ours: Values) -> str:
        if switch in self._declared:
            value = ours.get(switch, self._declared[switch].default)
        else:
            value = given.get(switch, self._shared.get(switch, facts.default(switch)))
        state = facts.normal(value).lower()
        return "true" if state in ("1", "y") else state

    def settings(self, host: str, ours: Values, theirs: Values) -> Values:
        """Where a setting is given under our name too, that counts."""
        values, found = {**ours, **theirs}, dict(ours)
        for name in sorted(theirs, key=_place):
            each = verdict_on(name)
            try:
                effect = each.effect(theirs[name], values)
            except ValueError as remedy:
                self._refuse(host, name, theirs[name], str(remedy))
                continue
            if each.verdict == HONOURED:
                found.update({key: _under(new, found[key]) if key in found else new for key, new in effect.items()})
            elif effect and each.verdict == REFUSED:
                self._refuse(host, name, theirs[name], each.words)
            elif effect:
                self.ignored.add(name)
        return found

    def _refuse(self, host: str, name: str, value: Any, remedy: str) -> None:
        # A list or a mapping may hold a password.
        is_plain = isinstance(value, bool) or (isinstance(value, str | int) and not _declaration(name).secret)
        shown = parser.shown_value(replace(_declaration(name), secret=False), value) if is_plain else "set"
        sentence = f"{name} is {shown}, which is refused. {remedy.replace('`', '')}"
        self.unmet.refuse(sentence, *([host] if verdict_on(name).per_host else []), setting=name)


@functools.cache
def _declaration(name: str) -> Declaration:
    each = verdict_on(name)
    return Declaration(each.kind, None, each.words, each.per_host, "", bool(re.search(SECRET, name)), ())


@functools.cache
def _place(name: str) -> int:
    """Of two names that give one key, the one that its topic lists first counts."""
    return list(listed()).index(name) if name in listed() else 0


def _under(theirs: Any, ours: Any) -> Any:
    return [*theirs, *ours] if isinstance(theirs, list) else parser.layered(theirs, ours)
