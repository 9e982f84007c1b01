"""Helm releases. Labels on Helm's own records say whose a release is and what it was made from."""

from __future__ import annotations

import functools
import hashlib
import json
import tempfile
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from ..apply import secrecy, sets
from ..apply.changes import Change
from ..apply.converge import Outcome, Request, converge, read
from ..apply.kubectl import UNKNOWN_KIND, Kubectl, encode
from ..apply.objects import (
    CLAIM,
    CRD,
    NAMESPACE,
    VOLUME,
    WORKLOADS,
    Object,
    by_key,
    dig,
    holds,
    key,
    kind_of,
    reference_to,
    stage,
)
from ..apply.readiness import selector_of
from ..apply.sources import Sourced, as_written
from ..errors import Failure
from . import charts, helm_command, masking, release_drift, rollouts
from .hooks import release_in
from .order import BUILT_IN, RELEASE_OWNER, RELEASE_WORKLOADS, AddonPlan, Release, Step

DIGEST = "keelson.k8s/digest"
# Holds the revision from when a run begins it until it has rolled out.
UNFINISHED = "keelson.k8s/unfinished"
# On a rollback of ours: its revision, a dot, and the revision that its digest was made for.
RESTORES = "keelson.k8s/restores"
POLICY = "helm.sh/resource-policy"
HISTORY = "--history-max=10"
# Deleting one deletes data, its own or that of what it holds.
PRECIOUS = (CLAIM, VOLUME, NAMESPACE, CRD)


@dataclass(frozen=True, repr=False)
class Installed:
    """A revision of a release."""

    record: Object

    def label(self, name: str) -> str:
        return str(self.record["metadata"]["labels"].get(name, ""))

    @property
    def revision(self) -> int:
        return int(self.label("version"))

    @property
    def digest_revision(self) -> int:
        own, _, restored = self.label(RESTORES).partition(".")
        return int(restored) if own == self.label("version") else self.revision

    @property
    def is_unfinished(self) -> bool:
        return self.label(UNFINISHED) == self.label("version")

    @property
    def workloads(self) -> str:
        return str(dig(self.record, "metadata", "annotations", RELEASE_WORKLOADS) or "")

    @functools.cached_property
    def stored(self) -> dict[str, Any]:
        return release_in(self.record)

    def objects(self, kubectl: Kubectl) -> list[Object]:
        return _parsed(kubectl, self.stored)

    def failed_hooks(self, kubectl: Kubectl) -> list[Object]:
        hooks = [each for each in self.stored.get("hooks") or () if dig(each, "last_run", "phase") == "Failed"]
        return _parsed(kubectl, {**self.stored, "manifest": "\n---\n".join(each["manifest"] for each in hooks)})


def installed(kubectl: Kubectl) -> dict[tuple[str, str], Installed]:
    """The last revisions, by namespace and name. Needs no Helm."""
    records = kubectl.query("secrets", "--all-namespaces", "--selector=owner=helm,name,version,status!=superseded")
    ordered = sorted(map(Installed, records), key=lambda each: each.revision)
    return {(each.record["metadata"]["namespace"], each.label("name")): each for each in ordered}


def place(step: Step) -> tuple[str, str]:
    assert step.release
    return step.namespace, step.release.name


def is_sound(kubectl: Kubectl, step: Step, found: Installed) -> bool:
    """Whether `ensure` would have nothing to do or to say."""
    assert step.release
    if not (step.state == "present" and _is_deployed_as_wanted(step, found)) or found.is_unfinished:
        return False
    if step.release.ignore_drift:
        return not found.workloads
    wanted = found.objects(kubectl)
    return found.workloads == _workloads(wanted) and not any(release_drift.find(kubectl, *place(step), wanted))


def ensure(kubectl: Kubectl, order: AddonPlan, step: Step, found: Installed | None, check: bool) -> Outcome:
    assert step.release
    run = _Run(kubectl, order, step, step.release, check, step.release.timeout or order.timeout)
    found = found if found and found.label("status") != "uninstalled" else None
    if found and step.name.startswith(BUILT_IN) and found.label(RELEASE_OWNER) != step.name:
        raise Failure(f"It would take over {run.what}, which is yours. Remove that first, or switch the add-on off.")
    if step.state == "absent":
        return run.uninstall(found) if found else Outcome(False, [], [], [])
    if found and _is_deployed_as_wanted(step, found) and not found.is_unfinished:
        return run.mend(found)
    return run.upgrade(found)


def objects(kubectl: Kubectl, order: AddonPlan, step: Step) -> list[Sourced]:
    """What a first installation would make. Needs no cluster."""
    assert step.release
    with tempfile.TemporaryDirectory(prefix="keelson-") as scratch:
        chart = charts.fetch(kubectl, order, step.release, Path(scratch))
        text = _Run(kubectl, order, step, step.release, True, order.timeout).template(chart, "--include-crds")
    request = Request(texts=[{"name": step.release.chart.name, "text": text}], namespace=step.namespace)
    # Unlike a manifest, a chart may well hold nothing.
    return read(kubectl, request) if as_written(kubectl, request) else []


def discard(kubectl: Kubectl, order: AddonPlan, found: Installed, check: bool) -> Outcome:
    """Remove the release of an add-on that is switched off. Hosts need not have Helm any more."""
    namespace, name = found.record["metadata"]["namespace"], found.label("name")
    objects = found.objects(kubectl)
    records = kubectl.query("secrets", f"--namespace={namespace}", f"--selector=owner=helm,name={name}")
    leftovers = kubectl.fetch(order.leftovers.get(found.label(RELEASE_OWNER), []))[0].values()
    rest = [*records, *(item for item in leftovers if not sets.set_of(item))]
    kept: list[str] = []
    # The records go late, so that a killed run is taken up again. In a preview, nothing has gone before them.
    for doomed in [objects + rest] if check else [objects, rest]:
        references = [(name, reference_to(item)) for item in doomed]
        kept += converge(kubectl, Request(state="absent", timeout=order.timeout), check, references).kept
    return Outcome(True, [f"removed the Helm release {namespace}/{name}"], [], [], kept)


@dataclass(frozen=True, repr=False)
class _Run:
    kubectl: Kubectl
    order: AddonPlan
    step: Step
    release: Release
    check: bool
    timeout: float

    @property
    def what(self) -> str:
        return f"the Helm release {self.step.namespace}/{self.release.name}"

    @property
    def where(self) -> str:
        return f"--namespace={self.step.namespace}"

    @property
    def flags(self) -> list[str]:
        return [self.where, f"--timeout={self.timeout}s"]

    def uninstall(self, found: Installed) -> Outcome:
        doomed = [item for item in found.objects(self.kubectl) if not _is_kept(item)]
        live, _ = self.kubectl.fetch([reference_to(item) for item in doomed])
        if adopted := [str(name) for name, item in live.items() if sets.set_of(item)]:
            raise Failure(
                f"Removing {self.what} would delete {', '.join(adopted)}, which a manifest holds too. First upgrade "
                f"the release so that it gives that the annotation `{POLICY}: keep`, or remove the manifest."
            )
        if not self.check:
            waits = ["--wait"] if self.step.wait else []
            self._helm("uninstall", *waits)
        diff = masking.diff([Change(item, None) for item in doomed], found.stored.get("config"), doomed)
        return Outcome(True, [f"removed {self.what}"], diff, [])

    def mend(self, found: Installed) -> Outcome:
        wanted = found.objects(self.kubectl)
        self._note_workloads(found, wanted)
        if self.release.ignore_drift:
            return Outcome(False, [], [], [])
        drifts, notes = release_drift.find(self.kubectl, *place(self.step), wanted)
        if drifts and not self.check:
            release_drift.mend(self.kubectl, drifts)
            self._wait(found, [drift.wanted for drift in drifts])
        changes = [Change(drift.live, drift.foreseen) for drift in drifts]
        diff = masking.diff(changes, found.stored.get("config"), wanted)
        return Outcome(bool(changes), [f"{change} of {self.what}" for change in changes], diff, [], notes)

    def upgrade(self, found: Installed | None) -> Outcome:
        history = self._history()
        interrupted = self._interrupted(history)
        before = found.objects(self.kubectl) if found else []
        # An upgrade also undoes what was edited by hand, which the two manifests do not show.
        is_settled = found and found.label("status") == "deployed" and not found.is_unfinished
        drifts = release_drift.find(self.kubectl, *place(self.step), before)[0] if is_settled else []
        if found and _is_deployed_as_wanted(self.step, found):
            after = before
            if not self.check:
                self._finish(found)
        else:
            with tempfile.TemporaryDirectory(prefix="keelson-") as scratch:
                chart = self._chart(Path(scratch))
                after = self._foresee(chart, history, before) if self.check else self._make(chart, history, interrupted)
        old, new = by_key(before), by_key(after)
        dropped = [reference_to(item) for name, item in old.items() if name not in new and _is_precious(item)]
        kept = self.kubectl.fetch(dropped)[0]
        pairs = ((old.get(name), new.get(name)) for name in {**new, **old} if name not in kept)
        values = [found and found.stored.get("config"), self.release.all_values]
        changes = [Change(drift.live, drift.foreseen) for drift in drifts if key(drift.wanted) in new]
        changes += [Change(*pair) for pair in pairs if pair[0] != pair[1]]
        diff = masking.diff(changes, values, [*before, *after])
        verb = "upgraded" if found and found.label("status") != "pending-install" else "installed"
        notes = [f"kept {name}, which the chart no longer has. If nothing needs it, delete it." for name in kept]
        return Outcome(True, [f"{verb} {self.what}"], diff, [], notes)

    def template(self, chart: str, *flags: str) -> str:
        version = f"--kube-version={self.order.kubernetes_version}"
        return self._render("template", chart, "--skip-tests", self.where, version, *flags)

    def _helm(self, verb: str, *words: str) -> None:
        order = replace(self.order, timeout=self.timeout)
        helm_command.run(self.kubectl, order, verb, self.release.name, *words, *self.flags)

    def _render(self, verb: str, chart: str, *flags: str) -> str:
        order, words = replace(self.order, timeout=self.timeout), (verb, self.release.name, chart, *flags)
        return helm_command.with_values(self.kubectl, order, self.step, self.release, *words)

    def _history(self) -> list[Installed]:
        selector = f"--selector=owner=helm,name={self.release.name},version"
        return sorted(map(Installed, self.kubectl.query("secrets", self.where, selector)), key=lambda it: it.revision)

    def _interrupted(self, history: Sequence[Installed]) -> Installed | None:
        """The revision that a killed run has left pending."""
        if not history or not (status := history[-1].label("status")).startswith("pending"):
            return None
        last = history[-1]
        # A rollback bears the labels of the revision that it restores.
        begun = history[-2] if status == "pending-rollback" and len(history) > 1 else last
        if begun.is_unfinished or last.label(DIGEST) == _digest(self.step, last.revision):
            return last
        cure = "uninstall" if status == "pending-install" else "rollback"
        raise Failure(
            f"Somebody else's Helm left {self.what} {status}. If none is at work on it, "
            f"run `helm {cure} {self.release.name} {self.where}`."
        )

    def _chart(self, scratch: Path) -> str:
        return charts.fetch(self.kubectl, self.order, self.release, scratch)

    def _foresee(self, chart: str, history: Sequence[Installed], before: list[Object]) -> list[Object]:
        if not Path(self.order.helm).exists():
            # It is still in a bundle, of which check mode sends nothing.
            return before
        if not (history and history[-1].label("status").startswith("pending")):
            try:
                flags = ("--install", "--reset-values", "--dry-run=server", "--output=json", self.where)
                return _parsed(self.kubectl, json.loads(self._render("upgrade", chart, *flags)))
            except Failure as error:
                # The chart itself or an earlier step may be about to bring the CRD.
                if not UNKNOWN_KIND.search(str(error)):
                    raise
        text = self.template(chart, "--no-hooks")
        return _parsed(self.kubectl, {"name": self.release.name, "namespace": self.step.namespace, "manifest": text})

    def _make(self, chart: str, history: list[Installed], interrupted: Installed | None) -> list[Object]:
        self._protect(history)
        if interrupted:
            # Helm then makes that revision again and adopts its objects. Uninstalling would delete their data.
            self.kubectl.delete([reference_to(interrupted.record)])
            history = history[:-1]
        revision = history[-1].revision + 1 if history else 1
        labels = (
            f"--labels={RELEASE_OWNER}={self.step.name},{DIGEST}={_digest(self.step, revision)},{UNFINISHED}={revision}"
        )
        # Neither --wait nor Helm's own rollback, which needs it: that counts the pods of nodes that are down.
        flags = ["--install", "--create-namespace", "--reset-values", HISTORY, labels, *self.flags]
        is_new = not history or history[-1].label("status") == "uninstalled"
        try:
            self._render("upgrade", chart, *flags, *self._forcing(None if is_new else history[-1]))
        except Failure as error:
            left = self._history()
            if not (left and left[-1].revision == revision and left[-1].is_unfinished):
                raise
            why = rollouts.explain(self.kubectl, left[-1].failed_hooks(self.kubectl) or left[-1].objects(self.kubectl))
            raise self._rolled_back(self._masked(left[-1], f"{error}\n{why}".strip())) from None
        made = self._history()[-1]
        self._finish(made)
        return made.objects(self.kubectl)

    def _finish(self, made: Installed) -> None:
        wanted = made.objects(self.kubectl)
        try:
            if made.revision > 1 and made.stored.get("apply_method") != "ssa" and not self.release.ignore_drift:
                # Helm 3's way of patching overlooks edits to custom objects.
                release_drift.mend(self.kubectl, release_drift.find(self.kubectl, *place(self.step), wanted)[0])
            self._wait(made, wanted)
        except Failure as error:
            raise self._rolled_back(str(error)) from None
        self._note_workloads(made, wanted)
        self._label(made, f"{UNFINISHED}-")

    def _rolled_back(self, cause: str) -> Failure:
        """To the last revision that had rolled out. A first installation stays, to be looked into."""
        history = self._history()
        sound = [each for each in history[:-1] if each.label("status") in ("deployed", "superseded")]
        target = next((each for each in reversed(sound) if not each.is_unfinished), None)
        if not (target and self.release.rollback):
            return Failure(cause)
        try:
            # A timeout that was too short for the upgrade would be so again.
            replace(self, timeout=max(self.timeout, self.order.timeout))._restore(target, history)
        except Failure as error:
            said = masking.without(set(masking.texts(target.stored.get("config"))), str(error), "(a value)")
            return Failure(f"{cause}\nThe rollback to revision {target.revision} failed too: {said}")
        return Failure(f"{cause}\nRolled back to revision {target.revision}.")

    def _restore(self, target: Installed, history: Sequence[Installed]) -> None:
        self._protect(history)
        stuck = _stuck_pods(self.kubectl, history[-1].objects(self.kubectl))
        self._helm("rollback", str(target.revision), HISTORY, *self._forcing(target))
        restored = self._history()[-1]
        self._label(restored, f"{RESTORES}={restored.revision}.{target.digest_revision}")
        if stuck:
            self.kubectl.delete(stuck)
        wanted = restored.objects(self.kubectl)
        self._note_workloads(restored, wanted)
        self._wait(restored, wanted)

    def _protect(self, history: Sequence[Installed]) -> None:
        """An upgrade or rollback deletes what it drops, unless the live object says keep. Uninstalling ignores that."""
        current = [each for each in history if each.label("status") == "deployed" or each is history[-1]]
        precious = by_key(item for each in current for item in each.objects(self.kubectl) if _is_precious(item))
        live, _ = self.kubectl.fetch([reference_to(item) for item in precious.values()])
        if exposed := [reference_to(item) for item in live.values() if not _is_kept(item)]:
            self.kubectl.run("annotate", "--overwrite", "--filename=-", f"{POLICY}=keep", stdin=encode(exposed))

    def _forcing(self, model: Installed | None) -> list[str]:
        """Helm 4 would stop at a field that somebody has edited. It patches a release of Helm 3 as that did."""
        is_server_side = not model or model.stored.get("apply_method") == "ssa"
        return ["--force-conflicts"] if is_server_side and not helm_command.is_helm_3(self.order.helm) else []

    def _wait(self, revision: Installed, objects: Sequence[Object]) -> None:
        try:
            if self.step.wait:
                rollouts.wait(self.kubectl, objects, self.timeout, "the release")
        except Failure as error:
            raise Failure(self._masked(revision, str(error))) from None

    def _masked(self, revision: Installed, text: str) -> str:
        """A pod that fails may well log its password."""
        objects = [*revision.objects(self.kubectl), *revision.failed_hooks(self.kubectl)]
        return str(masking.masked(text, masking.secrets_of(revision.stored.get("config"), objects)))

    def _note_workloads(self, revision: Installed, objects: Sequence[Object]) -> None:
        listed = "" if self.release.ignore_drift else _workloads(objects)
        if listed != revision.workloads and not self.check:
            name, change = key(revision.record).name, f"{RELEASE_WORKLOADS}={listed}"
            self.kubectl.run("annotate", "--overwrite", "secret", name, self.where, change)

    def _label(self, revision: Installed, change: str) -> None:
        self.kubectl.run("label", "--overwrite", "secret", key(revision.record).name, self.where, change)


def _parsed(kubectl: Kubectl, stored: dict[str, Any]) -> list[Object]:
    """Helm has accepted them, so they are not judged again."""
    text = {"name": stored["name"], "text": stored.get("manifest") or ""}
    found = as_written(kubectl, Request(texts=[text], namespace=stored["namespace"]))
    for item in (item for _, item in found if secrecy.is_secret(item)):
        try:
            secrecy.fold_string_data(stored["name"], item)
        except Failure:
            # The server refuses it too, and says so.
            item.pop("stringData", None)
    return sorted(by_key(item for _, item in found).values(), key=stage)


def _stuck_pods(kubectl: Kubectl, objects: Sequence[Object]) -> list[Object]:
    """A StatefulSet does not replace a pod that never became ready, not even to go back."""
    stuck = []
    for each in kubectl.fetch([reference_to(item) for item in objects if item["kind"] == "StatefulSet"])[0].values():
        if (newest := dig(each, "status", "updateRevision")) != dig(each, "status", "currentRevision"):
            selector = f"--selector={selector_of(each)},controller-revision-hash={newest}"
            pods = kubectl.query("pods", f"--namespace={key(each).namespace}", selector)
            stuck += [reference_to(pod) for pod in pods if not holds(pod, "Ready")]
    return stuck


def _workloads(objects: Sequence[Object]) -> str:
    found = sorted(key(item) for item in objects if kind_of(item) in WORKLOADS)
    return json.dumps(found) if found else ""


def _is_precious(item: Object) -> bool:
    return kind_of(item) in PRECIOUS


def _is_kept(item: Object) -> bool:
    return bool(dig(item, "metadata", "annotations", POLICY) == "keep")


def _is_deployed_as_wanted(step: Step, found: Installed) -> bool:
    is_ours = found.label("status") == "deployed" and found.label(RELEASE_OWNER) == step.name
    return is_ours and found.label(DIGEST) == _digest(step, found.digest_revision)


def _digest(step: Step, revision: int) -> str:
    """With the revision in it, as Helm carries labels over to an upgrade or rollback made by hand.

    Clusters hold these: one that came out otherwise for the same release would upgrade it.
    """
    assert step.release
    release, fields = step.release, asdict(step.release)
    wanted: dict[str, Any] = {name: fields[name] for name in ("name", "chart", "version", "values")}
    if release.chart.files:
        # Where the checkout lies on the controller is no part of the chart.
        del wanted["chart"]["name"]
    if release.values_files:
        wanted["values_files"] = [each.text for each in release.values_files]
    if step.patches or step.images:
        wanted["edits"] = [step.patches, step.images]
    return hashlib.sha256(json.dumps([step.name, wanted, revision], sort_keys=True).encode()).hexdigest()[:32]
