"""Carry out an order: remove what is switched off, apply side by side, wait, then do what had to wait."""

from __future__ import annotations

import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from .. import layout
from ..apply import sets
from ..apply.converge import Outcome, Request, converge, known_sets
from ..apply.kubectl import Kubectl
from ..apply.objects import Key, Object, by_key, key
from ..errors import Failure
from . import helm, rollouts, sources
from .order import BUILT_IN, OPERATORS, Order, Step

CACHE = f"{layout.STATE}/manifests"
SIDE_BY_SIDE = 4


def carry_out(order: Order, kubeconfig: str, check: bool, cache: str = CACHE) -> dict[str, Any]:
    if check and not (Path(kubeconfig).exists() and Path(order.kubectl).exists()):
        changes = [f"{step.title}: to be applied once this host can ask the cluster" for step in order.steps]
        return {"changed": True, "changes": list(dict.fromkeys(changes)), "notes": [], "diff": []}
    run = _Run(Kubectl(order.kubectl, kubeconfig), order, check, Path(cache))
    run.everything()
    return {"changed": bool(run.changes), "changes": run.changes, "notes": run.notes, "diff": run.diff}


@dataclass(repr=False)
class _Run:
    kubectl: Kubectl
    order: Order
    check: bool
    cache: Path
    releases: dict[tuple[str, str], helm.Installed] = field(default_factory=dict)
    awaited: list[Object] = field(default_factory=list)
    # The operator's sets that still have to be pruned, with the objects that stay.
    unpruned: dict[str, set[Key]] = field(default_factory=dict)
    changes: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    diff: list[dict[str, str]] = field(default_factory=list)

    def everything(self) -> None:
        with ThreadPoolExecutor(SIDE_BY_SIDE) as pool:
            found = pool.submit(known_sets, self.kubectl)
            self.releases = helm.installed(self.kubectl)
            # First, so that the operator's own can take the place of a built-in add-on in one run.
            self._clear_away(found.result())
            started = [None if step.gated else pool.submit(self._apply, step) for step in self.order.steps]
            for step, future in zip(self.order.steps, started):
                if not future:
                    self._wait()
                self._take(step, future.result if future else partial(self._apply, step))
        self._wait()
        self._prune_operators()

    def _prune_operators(self) -> None:
        """Last, so that an object that has moved to a later entry bears that entry's mark by now, and stays."""
        records, _ = self.kubectl.fetch([sets.record(name) for name in self.unpruned]) if self.unpruned else ({}, [])
        for step in self.order.steps:
            listed = sets.members(records.get(key(sets.record(step.name))))
            if not step.release and {key(item) for item in listed} - self.unpruned.get(step.name, set()):
                self._take(step, partial(self._apply, step, last_pass=True))

    def _clear_away(self, found_sets: set[str]) -> None:
        timeout = self.order.timeout
        # Backwards, so that "x-config" goes before "x".
        for name in sorted(found_sets - {step.name for step in self.order.steps if not step.release}, reverse=True):
            if name.startswith(BUILT_IN):
                step = Step(name, name.removeprefix(BUILT_IN), state="absent")
                self._take(step, partial(self._apply, step))
            elif name.startswith(OPERATORS):
                self._report_missing("kube_extra_manifests", f"name: {name.removeprefix(OPERATORS)}")
        wanted = {(step.namespace, step.release.name) for step in self.order.steps if step.release}
        for (namespace, name), found in self.releases.items():
            owner = "" if (namespace, name) in wanted else found.label(helm.OWNER)
            if owner.startswith(BUILT_IN):
                discard = partial(helm.discard, self.kubectl, found, timeout, self.check)
                self._take(Step(owner, owner.removeprefix(BUILT_IN)), discard)
            elif owner.startswith(OPERATORS):
                self._report_missing("kube_helm_releases", f"name: {name}, namespace: {namespace}")

    def _report_missing(self, setting: str, entry: str) -> None:
        self.notes.append(
            f"{setting} no longer lists {{{entry}}}, which stays in the cluster. "
            f"To remove it, add {{{entry}, state: absent}}."
        )

    def _apply(self, step: Step, last_pass: bool = False) -> Outcome:
        if step.release:
            found = self.releases.get((step.namespace, step.release.name))
            return helm.ensure(self.kubectl, self.order, step, found, self.check)
        request = Request(set_name=step.name, prune=True, state=step.state, timeout=self.order.timeout)
        if step.state == "absent":
            return converge(self.kubectl, request, self.check)
        is_operators = step.name.startswith(OPERATORS)
        prune = not is_operators or last_pass or self.check
        request = replace(request, prune=prune, adopt=is_operators, spared_sets=BUILT_IN if is_operators else "")
        if step.prune_first:
            return self._replace(step, replace(request, definitions=step.definitions))
        with tempfile.TemporaryDirectory(prefix="keelson-") as scratch:
            trees = [each for each in step.sources if each.files]
            request = replace(
                request,
                definitions=step.definitions,
                texts=[
                    {"name": each.name, "text": sources.text(each, self.cache, self.check)}
                    for each in step.sources
                    if not each.files
                ],
                kustomize=[sources.unpacked(each, Path(scratch, str(number))) for number, each in enumerate(trees)],
                patches=step.patches,
                images=step.images,
                namespace=step.namespace or None,
                wait=False,
            )
            try:
                outcome = converge(self.kubectl, request, self.check)
            except Failure as error:
                message = str(error)
            else:
                if not prune:
                    self.unpruned[step.name] = set(by_key(outcome.objects))
                return outcome
        for directory, tree in zip(request.kustomize, trees):
            message = message.replace(directory, tree.name)
        raise Failure(message)

    def _replace(self, step: Step, request: Request) -> Outcome:
        records, _ = self.kubectl.fetch([sets.record(step.name)])
        wanted = by_key(step.definitions)
        listed = [item for record in records.values() for item in sets.members(record) if key(item) not in wanted]
        dropped = [item for item in self.kubectl.fetch(listed)[0].values() if sets.set_of(item) == step.name]
        removed = [f"removed {key(item)}" for item in dropped]
        if dropped and self.check:
            return Outcome(True, removed, [], [])
        if dropped:
            self.kubectl.delete(dropped)
        outcome = converge(self.kubectl, request, self.check)
        return replace(outcome, changes=[*removed, *outcome.changes])

    def _take(self, step: Step, work: Callable[[], Outcome]) -> None:
        try:
            outcome = work()
        except Failure as error:
            raise Failure(f"{step.title}: {error}") from None
        self.changes += [f"{step.title}: {change}" for change in outcome.changes]
        self.notes += [f"{step.title}: {kept}" for kept in outcome.kept]
        self.diff += outcome.diff
        if step.wait and not self.check:
            self.awaited += [*outcome.objects, *step.proofs]

    def _wait(self) -> None:
        rollouts.wait(self.kubectl, self.awaited, self.order.timeout)
        self.awaited = []
