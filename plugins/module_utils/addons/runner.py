"""Carry out an order: read, remove what is switched off, apply side by side, wait, then do what had to wait."""

from __future__ import annotations

import json
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from .. import layout, proxy, sealing, servers
from ..apply import ownership, secrecy, sets
from ..apply.converge import Outcome, Request, converge, known_sets, vet
from ..apply.kubectl import Kubectl
from ..apply.objects import Key, Object, key, reference_to
from ..apply.sources import Sourced
from ..decoder import decode
from ..errors import Failure
from ..host import binaries
from ..host.changes import Changes
from . import helm, replacement, rollouts, sources, waves
from .order import BUILT_IN, OPERATORS, RELEASE_OWNER, AddonPlan, Step

CACHE = f"{layout.STATE}/manifests"
SIDE_BY_SIDE = 4
T = TypeVar("T")


def apply(order: dict[str, Any], changes: Changes) -> dict[str, Any]:
    if changes.check and not order["live"]:
        return {}
    plan = decode(AddonPlan, json.loads(sealing.received(order["order"])))
    result = carry_out(plan, layout.SUPER_ADMIN_KUBECONFIG, changes.check)
    return {**result, "cautions": result["notes"]}


def carry_out(order: AddonPlan, kubeconfig: str, check: bool, cache: str = CACHE) -> dict[str, Any]:
    if check and not (Path(kubeconfig).exists() and Path(order.kubectl).exists()):
        changes = [f"{step.title}: to be applied once this host can ask the cluster" for step in order.steps]
        return {"changed": True, "changes": list(dict.fromkeys(changes)), "notes": [], "diff": []}
    proxy.use(order.proxy)
    servers.use(order.servers, order.mirror)
    wanted = order.helm_download if check and any(step.release for step in order.steps) else None
    with binaries.borrowed(wanted) if wanted and not Path(order.helm).exists() else nullcontext(order.helm) as program:
        run = _Run(Kubectl(order.kubectl, kubeconfig), replace(order, helm=program), check, Path(cache))
        run.everything()
    return {"changed": bool(run.changes), "changes": run.changes, "notes": run.notes, "diff": run.diff}


@dataclass(repr=False)
class _Run:
    kubectl: Kubectl
    order: AddonPlan
    check: bool
    cache: Path
    releases: dict[tuple[str, str], helm.Installed] = field(default_factory=dict)
    # Whether each is as the order has it, with all its objects. Asked while other steps are at work.
    sound: dict[tuple[str, str], Future[bool]] = field(default_factory=dict)
    # By the step's name.
    objects: dict[str, list[Sourced]] = field(default_factory=dict)
    # What add-ons that change their form had in the old one.
    leaving: set[Key] = field(default_factory=set)
    awaited: list[Object] = field(default_factory=list)
    # The operator's sets that still have to be pruned, with the objects that stay.
    unpruned: dict[str, set[Key]] = field(default_factory=dict)
    changes: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    diff: list[dict[str, str]] = field(default_factory=list)

    def everything(self) -> None:
        steps = self.order.steps
        with ThreadPoolExecutor(SIDE_BY_SIDE) as pool:
            listing = pool.submit(known_sets, self.kubectl)
            # A bad source of a built-in add-on stops the run before anything changes.
            built_in = [step for step in steps if step.name.startswith(BUILT_IN) and not step.release]
            reading = [pool.submit(self._read, step) for step in built_in]
            self.releases = helm.installed(self.kubectl)
            for step, objects in zip(built_in, reading):
                _titled(step, objects.result)
            # First, so that the operator's own can take the place of a built-in add-on in one run.
            self._clear_away(listing.result())
            steps = [step for step in steps if step.name in listing.result() or not step.is_foreign]
            for step in (step for step in steps if step.inherits and step.name not in listing.result()):
                _titled(step, partial(self._inherit, step))
            first = [step for step in steps if step.alone and (step.inherits or step.name in listing.result())]
            for step in first:
                self._take(step, partial(self._apply, step))
                self._wait()
            rest = [step for step in steps if step not in first]
            started = [None if step.gated else pool.submit(self._apply, step) for step in rest]
            for step in (step for step in rest if step.gated and step.release):
                if found := self.releases.get(helm.place(step)):
                    self.sound[helm.place(step)] = pool.submit(helm.is_sound, self.kubectl, step, found)
            refusals = []
            for step, future in zip(rest, started):
                if not future:
                    self._wait()
                try:
                    self._take(step, future.result if future else partial(self._apply, step))
                except Failure as error:
                    if not self.check:
                        raise
                    refusals.append(str(error))
        if refusals:
            raise Failure("\n".join(refusals))
        self._wait()
        self._prune_operators()

    def _inherit(self, step: Step) -> None:
        rivals, _ = self.kubectl.fetch(step.rivals) if step.rivals else ({}, [])
        self.changes += [f"{step.title}: removed {each}" for each in rivals]
        if self.check:
            return
        if rivals:
            self.kubectl.delete([reference_to(item) for item in rivals.values()])
        for item in self.kubectl.fetch([reference_to(item) for _, item in self._read(step)])[0].values():
            ownership.inherit(self.kubectl, item, "kubeadm", ownership.manager_of(step.name))

    def _prune_operators(self) -> None:
        """Last, so that an object that has moved to a later entry bears that entry's mark by now, and stays."""
        records, _ = self.kubectl.fetch([sets.record(name) for name in self.unpruned]) if self.unpruned else ({}, [])
        for step in self.order.steps:
            listed = sets.members(records.get(key(sets.record(step.name))))
            if not step.release and {key(item) for item in listed} - self.unpruned.get(step.name, set()):
                self._take(step, partial(self._apply, step, last_pass=True))

    def _clear_away(self, found_sets: set[str]) -> None:
        steps = self.order.steps
        # Backwards, so that "x-config" goes before "x".
        stale_sets = sorted(found_sets - {step.name for step in steps if not step.release}, reverse=True)
        wanted = {helm.place(step) for step in steps if step.release}
        stale_releases = {place: found for place, found in self.releases.items() if place not in wanted}
        for step in (step for step in steps if step.name.startswith(BUILT_IN) and not step.gated):
            own_sets = [name for name in stale_sets if f"{name}-".startswith(f"{step.name}-")]
            own_releases = [found for found in stale_releases.values() if found.label(RELEASE_OWNER) == step.name]
            if own_sets or own_releases:
                _titled(step, partial(self._vet, step, own_sets, own_releases))
        for name in stale_sets:
            if name.startswith(BUILT_IN):
                step = Step(name, name.removeprefix(BUILT_IN), state="absent")
                self._take(step, partial(self._apply, step))
            elif name.startswith(OPERATORS):
                self._report_missing("kube_extra_manifests", f"name: {name.removeprefix(OPERATORS)}")
        for (namespace, name), found in stale_releases.items():
            owner = found.label(RELEASE_OWNER)
            if owner.startswith(BUILT_IN):
                discard = partial(helm.discard, self.kubectl, self.order, found, self.check)
                self._take(Step(owner, owner.removeprefix(BUILT_IN)), discard)
            elif owner.startswith(OPERATORS):
                self._report_missing("kube_helm_releases", f"name: {name}, namespace: {namespace}")

    def _vet(self, step: Step, old_sets: list[str], old_releases: list[helm.Installed]) -> None:
        """Judge an add-on that changes its form, before its old form is removed."""
        records, _ = self.kubectl.fetch([sets.record(name) for name in old_sets])
        self.leaving |= {key(item) for record in records.values() for item in sets.members(record)}
        self.leaving |= {key(item) for found in old_releases for item in found.objects(self.kubectl)}
        if step.release and self.check and not Path(self.order.helm).exists():
            return
        found = helm.objects(self.kubectl, self.order, step) if step.release else self._read(step)
        if not found:
            raise Failure("Its manifests hold no object.")
        vet(self.kubectl, replace(self._request(step), prune=False), self._newcomers(found))

    def _newcomers(self, found: list[Sourced]) -> list[Sourced]:
        """The server cannot judge an object beside the one of the same name that is yet to be removed."""
        return [each for each in found if key(each[1]) not in self.leaving]

    def _report_missing(self, setting: str, entry: str) -> None:
        self.notes.append(
            f"{setting} no longer lists {{{entry}}}, which stays in the cluster. "
            f"To remove it, add {{{entry}, state: absent}}."
        )

    def _read(self, step: Step) -> list[Sourced]:
        if step.name not in self.objects:
            self.objects[step.name] = sources.objects(self.kubectl, step, self.cache, self.check)
        return self.objects[step.name]

    def _request(self, step: Step) -> Request:
        request = Request(set_name=step.name, prune=True, state=step.state, timeout=self.order.timeout)
        if step.state == "absent":
            return request
        is_operators = step.name.startswith(OPERATORS)
        return replace(
            request, wait=False, adopt=is_operators or step.inherits, spared_sets=BUILT_IN if is_operators else ""
        )

    def _apply(self, step: Step, last_pass: bool = False) -> Outcome:
        if step.release:
            if (asked := self.sound.get(helm.place(step))) and asked.result():
                return Outcome(False, [], [], [])
            return helm.ensure(self.kubectl, self.order, step, self.releases.get(helm.place(step)), self.check)
        request = self._request(step)
        if step.state == "absent":
            return converge(self.kubectl, request, self.check)
        found = self._read(step)
        if step.prune_first:
            return replacement.replace_set(self.kubectl, request, found, self.check)
        if any(step.ahead) and not self.check:
            return waves.apply(self.kubectl, request, found, step.ahead)
        if self.check and len(newcomers := self._newcomers(found)) < len(found):
            outcome = converge(self.kubectl, replace(request, prune=False), self.check, newcomers)
            again = [f"created {key(item)}" for _, item in found if key(item) in self.leaving]
            return replace(outcome, changes=[*outcome.changes, *again])
        if step.name.startswith(OPERATORS) and not (last_pass or self.check):
            request = replace(request, prune=False)
            self.unpruned[step.name] = {key(item) for _, item in found}
        return converge(self.kubectl, request, self.check, found)

    def _take(self, step: Step, work: Callable[[], Outcome]) -> None:
        outcome = _titled(step, work)
        self.changes += [f"{step.title}: {change}" for change in outcome.changes]
        self.notes += [f"{step.title}: {kept}" for kept in outcome.kept]
        self.diff += outcome.diff
        if step.wait and not self.check:
            self.awaited += [*outcome.objects, *step.proofs]

    def _wait(self) -> None:
        try:
            self.changes += rollouts.wait(self.kubectl, self.awaited, self.order.timeout)
        except Failure as error:
            # A pod that fails may well log its password.
            applied = (item for found in self.objects.values() for _, item in found)
            raise Failure(secrecy.scrub(str(error), applied)) from None
        self.awaited = []


def _titled(step: Step, work: Callable[[], T]) -> T:
    try:
        return work()
    except Failure as error:
        raise Failure(f"{step.title}: {error}") from None
