"""Make a cluster hold what a request asks for: read, rehearse, apply in stages, wait, prune."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial

from ..addons.order import BUILT_IN
from ..errors import Failure
from ..waiting import NotYet, wait_for
from . import edits, ownership, patches, rehearsal, removal, secrecy, sets, sources
from .applier import Applier, end_of_rolling
from .changes import Change, differs
from .kubectl import WEBHOOK_DOWN, Kubectl, Refused, WebhookDown
from .objects import FOUNDATION, NAMESPACE, STAGES, Key, Object, annotate, by_key, key, kind_of, reference_to, stage
from .readiness import await_ready, evidence, obstacle, pulls_of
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
    # The objects as they are afterwards, or would be, each with whether it has changed.
    live: list[tuple[Object, bool]] = field(default_factory=list)
    # Those that were to be patched, and do not exist.
    missing: list[str] = field(default_factory=list)


def load(kubectl: Kubectl, request: Request) -> list[Object]:
    """As `read`, without the sources' names, and for what may rightly be empty, such as a rendered chart."""
    return [item for _, item in _edited(kubectl, request, sources.unique(sources.as_written(kubectl, request)))]


def converge(
    kubectl: Kubectl, request: Request, check: bool = False, found: Sequence[sources.Sourced] | None = None
) -> Outcome:
    """`found` stands in for the request's sources, for a caller that has read them."""
    if found is None:
        # A set is removed by its record, also when its manifests are no longer to be had.
        found = [] if request.state == "absent" and request.set_name else read(kubectl, request)
    with _running(kubectl, request, check, found) as run:
        return {"present": run.present, "patched": run.patched, "absent": run.absent}[request.state]()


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
    """The request's objects, patched and in the order of applying. Needs no cluster. Secrets keep their values."""
    return _edited(kubectl, request, sources.read(kubectl, request))


def _edited(kubectl: Kubectl, request: Request, found: Sequence[sources.Sourced]) -> list[sources.Sourced]:
    found, is_patch = patches.apply(kubectl, found, request.patches), request.state == "patched"
    for source, item in found:
        if secrecy.is_secret(item):
            secrecy.fold_string_data(source, item, is_patch)
    items = [item for _, item in found]
    edits.replace_images(items, request.images)
    if not is_patch:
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
    # The objects as the run leaves them.
    now: dict[Key, Object] = field(default_factory=dict)

    @property
    def applier(self) -> Applier:
        manager = self.request.field_manager or ownership.manager_of(self.request.set_name)
        return Applier(self.kubectl, manager, self.live)

    def foresee(self) -> dict[Key, Object]:
        return wait_for("the cluster to judge the objects", self._rehearse, self.request.timeout, interval=0.5)

    def present(self) -> Outcome:
        foreseen = self.foresee()
        due = [
            item
            for item in self.items
            if key(item) not in foreseen or self.applier.is_due(key(item), foreseen[key(item)])
        ]
        wanted = by_key(self.items)
        dropped = [item for item in sets.members(self.record) if key(item) not in wanted]
        # Recorded before they exist, so that an interrupted run leaves no object that a later one cannot find.
        self._remember([*dropped, *self.items])
        self.now = dict(self.live)
        if self.check:
            self._note({key(item): foreseen.get(key(item), item) for item in due})
        else:
            self._apply(due)
        if self.request.prune and dropped:
            self._remember([*self._remove(dropped, staying=self.items), *self.items])
        return self._outcome(self.items)

    def patched(self) -> Outcome:
        unknown = self._observe()
        rehearsal.refuse_unknown_kinds(self.items, unknown, self.origins, self.check)
        self.now = dict(self.live)
        # All are rehearsed before one is sent.
        foreseen = {key(item): self._patch(item, dry_run=True) for item in self.items if key(item) in self.live}
        due = [
            item for item in self.items if key(item) in foreseen and differs(self.live[key(item)], foreseen[key(item)])
        ]
        self._note({key(item): foreseen[key(item)] if self.check else self._patch(item) for item in due})
        if self.request.wait and not self.check:
            self._await(self._unready())
        return self._outcome(self.items)

    def _patch(self, item: Object, dry_run: bool = False) -> Object:
        patch = {**item, "spec": {**item["spec"], **end_of_rolling(item)}} if end_of_rolling(item) else item
        send = partial(self.kubectl.patch, item, patch, dry_run, self.applier.manager)
        try:
            return wait_for("a webhook to serve", send, self.request.timeout, interval=1)
        except Refused as refusal:
            raise Failure(f"{self.origins[key(item)]}: {key(item)} was refused: {refusal}") from None

    def absent(self) -> Outcome:
        if self.request.set_name:
            self._observe()
        elif self.request.explicit:
            # A CRD may be gone, and so is that one kind. Any other that is unknown is a mistake, and its object stays.
            unknown = self.kubectl.fetch([reference_to(item) for item in self.items])[1]
            mistaken = [item for item in unknown if item["kind"] != "PodSecurityPolicy"]
            rehearsal.refuse_unknown_kinds(self.items, mistaken, self.origins, check=True)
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
            if name := self._mark(self.live.get(key(item))):
                annotate(item, sets.MARK, name)
        try:
            known = [item for item in self.items if key(item) not in unknown]
            foreseen = rehearsal.rehearse(self.applier, known, self.origins, self.check)
        except WebhookDown:
            if self.check:
                raise
            return {}  # What is to serve the webhook may be among the objects.
        for each, after in foreseen.items():
            before = self.live.get(each)
            if before and _version(before) != _version(after) and differs(before, after):
                # Somebody wrote between our two calls. The difference is ours only if it outlasts a second look.
                self.live.update(self.kubectl.fetch([reference_to(before)])[0])
        if not self.request.set_name:
            rehearsal.refuse_to_empty(self.items, self.live, foreseen)
        return foreseen

    def _mark(self, before: Object | None) -> str | None:
        """The set to name in an object that is applied."""
        ours, theirs = self.request.set_name, sets.set_of(before)
        if not before or not theirs or theirs == ours:
            return ours
        # Several sets may list one namespace. It stays with the first, or they would take turns at it.
        if kind_of(before) == NAMESPACE or (theirs.startswith(BUILT_IN) and self.request.adopt):
            return theirs if ownership.holds_mark(before, self.applier.manager) and not ownership.heir(before) else None
        return ours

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
        # A webhook among the objects serves only once it has its image.
        idle = pulls_of(self.kubectl, self.now.values)
        for step in STAGES:
            send = partial(self._send, [item for item in due if stage(item) == step])
            try:
                applied = wait_for("the cluster to accept the objects", send, self.request.timeout, 0.5, idle)
            except Failure as error:
                # A webhook that never serves is best explained by the pod that should have served it.
                clues = evidence(self.kubectl, self._unready()) if WEBHOOK_DOWN.search(str(error)) else []
                raise Failure("\n".join([str(error), *clues])) from None
            self._note(applied)
            if step == FOUNDATION:
                self._await([item for item in self._unready() if stage(item) == FOUNDATION])
        if self.request.wait:
            self._await(self._unready())

    def _note(self, written: Mapping[Key, Object]) -> None:
        self.now.update(written)
        pairs = ((self.live.get(each), item) for each, item in written.items())
        self.changes += [Change(before, after) for before, after in pairs if differs(before, after)]

    def _unready(self) -> list[Object]:
        return [item for item in self.now.values() if obstacle(item)]

    def _await(self, items: Sequence[Object]) -> None:
        self.now.update(await_ready(self.kubectl, items, self.request.timeout))

    def _send(self, batch: Sequence[Object]) -> dict[Key, Object]:
        try:
            return self.applier.apply(batch)
        except Refused as refusal:
            if "no matches for kind" in str(refusal):
                raise NotYet(str(refusal)) from None  # Discovery lags a little behind a new CRD.
            raise rehearsal.blame(self.applier, batch, refusal, self.origins) from None

    def _remove(self, items: Sequence[Object], staying: Sequence[Object]) -> list[Object]:
        """Return those that had to be kept."""
        name = self.request.set_name
        live, _ = self.kubectl.fetch([reference_to(item) for item in items])
        # Under another namespace, a cluster-wide object of a custom kind is still the same.
        wanted = {item["metadata"]["uid"] for item in self.live.values()}
        dropped = [item for item in live.values() if item["metadata"]["uid"] not in wanted]
        doomed = [item for item in dropped if not name or sets.set_of(item) == name]
        for item in (item for item in dropped if name and sets.set_of(item) not in (name, None)):
            self._withdraw(item)
        self.kept = removal.remove(self.kubectl, doomed, staying, self.request, self.check)
        self.changes += [
            Change(item, None)
            for item in doomed
            if key(item) not in self.kept and not item["metadata"].get("deletionTimestamp")
        ]
        return [item for item in doomed if key(item) in self.kept]

    def _withdraw(self, item: Object) -> None:
        """Give up our fields of an object that another set holds, or that set could never remove them."""
        manager = self.applier.manager
        is_shared = ownership.holds_mark(item, manager) or ownership.is_applied_by_client(item)
        if ownership.fields_of(item, manager) and not is_shared:
            # The object may not be valid without them.
            with suppress(Refused, WebhookDown):
                (after,) = self.kubectl.apply([reference_to(item)], self.check, manager).values()
                self.changes += [Change(item, after)] if differs(item, after) else []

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
        changed = {key(change.after) for change in self.changes if change.after}
        found = (self.now[key(item)] for item in items if key(item) in self.now)
        live = [(_shown(item), key(item) in changed) for item in found]
        missing = [str(key(item)) for item in items if key(item) not in self.now]
        return Outcome(bool(lines), lines, diff, [reference_to(item) for item in items], kept, live, missing)


def _shown(item: Object) -> Object:
    metadata = {name: value for name, value in item["metadata"].items() if name != "managedFields"}
    return secrecy.masked({**item, "metadata": metadata})


def _version(item: Object) -> object:
    return item["metadata"].get("resourceVersion")
