"""Make a cluster hold what a request asks for: read, rehearse, apply in stages, wait, prune."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial

from ..errors import Failure
from ..waiting import NotYet, wait_for
from . import edits, patches, rehearsal, removal, secrecy, sets, sources
from .changes import Change, differs
from .kubectl import WEBHOOK_DOWN, Kubectl, Refused, WebhookDown
from .objects import FOUNDATION, NAMESPACE, STAGES, Key, Object, annotate, by_key, key, kind_of, reference_to, stage
from .readiness import await_ready, evidence, obstacle
from .request import Request
from .sets import known_sets

__all__ = ["Outcome", "Request", "await_ready", "converge", "known_sets", "load", "read", "vet"]


@dataclass(frozen=True)
class Outcome:
    """Holds no value of a Secret. `objects` are references, fit for `await_ready`; `diff` is fit for Ansible."""

    changed: bool
    changes: list[str]
    diff: list[dict[str, str]]
    objects: list[Object]
    kept: list[str] = field(default_factory=list)


def load(kubectl: Kubectl, request: Request) -> list[Object]:
    """The request's objects, patched and in the order of applying. Needs no cluster. Secrets keep their values."""
    return [item for _, item in read(kubectl, request)]


def converge(
    kubectl: Kubectl, request: Request, check: bool = False, found: Sequence[sources.Sourced] | None = None
) -> Outcome:
    """`found` stands in for the request's sources, for a caller that has read them."""
    if found is None:
        # A set is removed by its record, also when its manifests are no longer to be had.
        found = [] if request.state == "absent" and request.set_name else read(kubectl, request)
    with _running(kubectl, request, check, found) as run:
        return run.present() if request.state == "present" else run.absent()


def vet(kubectl: Kubectl, request: Request, found: Sequence[sources.Sourced]) -> None:
    """Fail as `converge` would before its first change. Unlike check mode, it gives no kind the benefit of a doubt."""
    with _running(kubectl, request, False, found) as run:
        run.foresee()


@contextmanager
def _running(kubectl: Kubectl, request: Request, check: bool, found: Sequence[sources.Sourced]) -> Iterator[_Run]:
    if request.state == "present" and request.prune and not found:
        raise Failure(f"The manifests hold no object. To remove all of the set {request.set_name}, use state=absent.")
    run = _Run(kubectl, request, check, [item for _, item in found], {key(item): source for source, item in found})
    try:
        yield run
    except Failure as error:
        message = secrecy.scrub(str(error), [*run.items, *run.live.values()])
    else:
        return
    raise Failure(message if len(message) <= 12000 else f"{message[:12000]} ...") from None


def read(kubectl: Kubectl, request: Request) -> list[sources.Sourced]:
    """As `load`, each with the name of its source."""
    found = patches.apply(kubectl, sources.read(kubectl, request), request.patches)
    for source, item in found:
        if secrecy.is_secret(item):
            secrecy.fold_string_data(source, item)
    items = [item for _, item in found]
    edits.replace_images(items, request.images)
    edits.stamp_configuration(items)
    edits.leave_aggregated_rules(items)
    return sorted(found, key=lambda each: stage(each[1]))


@dataclass(repr=False)
class _Run:
    kubectl: Kubectl
    request: Request
    check: bool
    items: list[Object]
    origins: Mapping[Key, str]
    live: dict[Key, Object] = field(default_factory=dict)
    record: Object | None = None
    changes: list[Change] = field(default_factory=list)
    kept: dict[Key, str] = field(default_factory=dict)
    record_changed: bool = False

    def foresee(self) -> dict[Key, Object]:
        return wait_for("the cluster to judge the objects", self._rehearse, self.request.timeout, interval=0.5)

    def present(self) -> Outcome:
        foreseen = self.foresee()
        due = [
            item
            for item in self.items
            if key(item) not in foreseen or differs(self.live.get(key(item)), foreseen[key(item)])
        ]
        wanted = by_key(self.items)
        dropped = [item for item in sets.members(self.record) if key(item) not in wanted]
        # Recorded before they exist, so that an interrupted run leaves no object that a later one cannot find.
        self._remember([*dropped, *self.items])
        if self.check:
            self.changes += [Change(self.live.get(key(item)), foreseen.get(key(item), item)) for item in due]
        else:
            self._apply(due)
        if self.request.prune and dropped:
            self._remember([*self._remove(dropped, staying=self.items), *self.items])
        return self._outcome(self.items)

    def absent(self) -> Outcome:
        if self.request.set_name:
            self._observe()
        self._remember(self._remove(self.items or sets.members(self.record), staying=[]))
        return self._outcome([])

    def _observe(self) -> list[Object]:
        """Read the objects and the set's record in one call. Return the objects of unknown kinds."""
        records = [sets.record(self.request.set_name)] if self.request.set_name else []
        self.live, unknown = self.kubectl.fetch([reference_to(item) for item in (*self.items, *records)])
        self.record = self.live.pop(key(records[0]), None) if records else None
        return unknown

    def _rehearse(self) -> dict[Key, Object]:
        unknown = by_key(self._observe())
        rehearsal.refuse_unknown_kinds(self.items, list(unknown.values()), self.origins, self.check)
        for each in [each for each, item in self.live.items() if item["metadata"].get("deletionTimestamp")]:
            if not self.check:
                raise NotYet(f"{each} is still being deleted")
            del self.live[each]
        self._refuse_others_objects()
        for item in self.items:
            # Several sets may list one namespace. It stays with the first, or they would take turns at it.
            first = sets.set_of(self.live.get(key(item))) if kind_of(item) == NAMESPACE else None
            if name := first or self.request.set_name:
                annotate(item, sets.MARK, name)
        try:
            known = [item for item in self.items if key(item) not in unknown]
            foreseen = rehearsal.rehearse(self.kubectl, known, self.live, self.origins, self.check)
        except WebhookDown:
            if self.check:
                raise
            return {}  # What is to serve the webhook may be among the objects.
        for each, after in foreseen.items():
            before = self.live.get(each)
            if before and _version(before) != _version(after) and differs(before, after):
                # Somebody wrote between our two calls. The difference is ours only if it outlasts a second look.
                self.live.update(self.kubectl.fetch([reference_to(before)])[0])
        return foreseen

    def _refuse_others_objects(self) -> None:
        listed, spared = by_key(sets.members(self.record)), self.request.spared_sets
        for each, item in self.live.items():
            owner = sets.set_of(item)
            if kind_of(item) == NAMESPACE or owner == self.request.set_name:
                continue
            if owner and spared and owner.startswith(spared):
                raise Failure(f"{each} belongs to {owner}. Change it through that add-on's settings or patches.")
            if not (self.request.adopt or each in listed):
                raise Failure(f"{each} exists, and somebody else made it. Delete it, or switch this add-on off.")

    def _apply(self, due: Sequence[Object]) -> None:
        now, timeout = dict(self.live), self.request.timeout

        def unready() -> list[Object]:
            return [item for item in now.values() if obstacle(item)]

        for step in STAGES:
            send = partial(self._send, [item for item in due if stage(item) == step])
            try:
                applied = wait_for("the cluster to accept the objects", send, timeout, interval=0.5)
            except Failure as error:
                # A webhook that never serves is best explained by the pod that should have served it.
                clues = evidence(self.kubectl, unready()) if WEBHOOK_DOWN.search(str(error)) else []
                raise Failure("\n".join([str(error), *clues])) from None
            now.update(applied)
            pairs = ((self.live.get(each), item) for each, item in applied.items())
            self.changes += [Change(before, after) for before, after in pairs if differs(before, after)]
            if step == FOUNDATION:
                await_ready(self.kubectl, [item for item in unready() if stage(item) == FOUNDATION], timeout)
        if self.request.wait:
            await_ready(self.kubectl, [item for item in unready() if stage(item) != FOUNDATION], timeout)

    def _send(self, batch: Sequence[Object]) -> dict[Key, Object]:
        try:
            return self.kubectl.apply(batch)
        except Refused as refusal:
            if "no matches for kind" in str(refusal):
                raise NotYet(str(refusal)) from None  # Discovery lags a little behind a new CRD.
            raise rehearsal.blame(self.kubectl, batch, refusal, self.origins) from None

    def _remove(self, items: Sequence[Object], staying: Sequence[Object]) -> list[Object]:
        """Return those that had to be kept."""
        request, name = self.request, self.request.set_name
        live, _ = self.kubectl.fetch([reference_to(item) for item in items])
        # Under another namespace, a cluster-wide object of a custom kind is still the same.
        wanted = {item["metadata"]["uid"] for item in self.live.values()}
        doomed = [item for item in live.values() if item["metadata"]["uid"] not in wanted]
        doomed = [item for item in doomed if not name or sets.set_of(item) == name]
        self.kept = removal.remove(self.kubectl, doomed, staying, self.check, request.wait, request.timeout)
        self.changes += [
            Change(item, None)
            for item in doomed
            if key(item) not in self.kept and not item["metadata"].get("deletionTimestamp")
        ]
        return [item for item in doomed if key(item) in self.kept]

    def _remember(self, members: Sequence[Object]) -> None:
        if not self.request.set_name:
            return
        record = sets.record(self.request.set_name, members)
        if sets.members(record) != sets.members(self.record):
            self.record, self.record_changed = record, True
            if members and not self.check:
                wait_for("a webhook to serve", partial(self.kubectl.apply, [record]), self.request.timeout, interval=1)
            elif not self.check:
                self.kubectl.delete([record])

    def _outcome(self, items: Sequence[Object]) -> Outcome:
        lines = [str(change) for change in self.changes]
        if self.record_changed and not lines:
            lines = [f"updated the record of the set {self.request.set_name}"]
        kept = [f"kept {each}: {why}" for each, why in self.kept.items()]
        diff = [change.diff() for change in self.changes]
        return Outcome(bool(lines), lines, diff, [reference_to(item) for item in items], kept)


def _version(item: Object) -> object:
    return item["metadata"].get("resourceVersion")
