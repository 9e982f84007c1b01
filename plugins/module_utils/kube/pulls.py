"""Image pulls that hold up a wait.

The API does not tell how far a pull has got. But containerd cancels one that gets no byte for five minutes, so one
that is still under way counts as progress.
"""

from __future__ import annotations

import math
import re
import time
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from urllib.parse import urlencode

from ..apply.objects import Object, condition, dig
from ..errors import Failure

# So that no wait is endless: the kubelet tries again for good, and containerd overlooks a layer that never begins.
MOST_STALLS, MOST_ATTEMPTS, LONGEST_SECONDS = 2, 6, 6 * 3600
PULLING, PULLED, FAILED = "Pulling image", "Successfully pulled image", "Failed to pull image"
ABOUT_A_PULL = re.compile(rf'({PULLING}|{PULLED}|{FAILED}|Back-off pulling image) "([^"]+)"')
STALLED = re.compile(r"context canceled|code = Canceled")
# The node and the image.
Pull = tuple[str, str]


class Pulls:
    """`items` lists the objects at a path of the API. `subjects` gives the paths of the pods that are waited for."""

    def __init__(self, items: Callable[[str], list[Object]], subjects: Callable[[], Iterable[str]]) -> None:
        self._items, self._subjects = items, subjects
        # By name. The API forgets an event after an hour.
        self._events: dict[str, Object] = {}
        # When each first ended well: a pod that crashes may pull at every start.
        self._done: dict[Pull, float] = {}
        # When each attempt that was seen under way began, and when the last of them ended.
        self._attempts: dict[Pull, set[float]] = {}
        self._ended: dict[Pull, float] = {}

    def idle(self) -> float:
        """The seconds since an image was last on its way."""
        try:
            pods = [pod for path in (*self._subjects(), *self._on_unready_nodes()) for pod in self._items(path)]
            for namespace in {pod["metadata"]["namespace"] for pod in pods}:
                events = self._items(f"/api/v1/namespaces/{namespace}/events?fieldSelector=involvedObject.kind=Pod")
                self._events.update({event["metadata"]["name"]: event for event in events})
        except Failure:
            return math.inf
        now = time.time()
        under_way = [self._is_under_way(pull, events, now) for pull, events in self._by_pull(pods).items()]
        return 0 if any(under_way) else now - max((*self._done.values(), *self._ended.values()), default=-math.inf)

    def _on_unready_nodes(self) -> Iterator[str]:
        """Any pod may be waiting for the pod network, whoever has made that."""
        try:
            nodes = self._items("/api/v1/nodes?resourceVersion=0")
        except Failure:
            return
        unready = (node["metadata"]["name"] for node in nodes if condition(node, "Ready").get("status") == "False")
        yield from (f"/api/v1/pods?fieldSelector=spec.nodeName={name}&resourceVersion=0" for name in unready)

    def _by_pull(self, pods: list[Object]) -> dict[Pull, list[Object]]:
        nodes = {pod["metadata"]["uid"]: dig(pod, "spec", "nodeName") for pod in pods}
        found: dict[Pull, list[Object]] = {}
        for event in self._events.values():
            node, about = nodes.get(event["involvedObject"].get("uid")), ABOUT_A_PULL.match(event.get("message", ""))
            if node and about and event.get("lastTimestamp"):
                found.setdefault((node, about[2]), []).append(event)
        return found

    def _is_under_way(self, pull: Pull, events: list[Object], now: float) -> bool:
        def said(words: str) -> list[Object]:
            return [event for event in events if event["message"].startswith(words)]

        if pull in self._done or said(PULLED):
            self._done.setdefault(pull, min((now, *map(_moment, said(PULLED)))))
            return False
        seen = self._attempts.setdefault(pull, set())
        stalls = sum(event.get("count", 1) for event in said(FAILED) if STALLED.search(event["message"]))
        if stalls >= MOST_STALLS or len(seen) > MOST_ATTEMPTS:
            return False
        began = max(map(_moment, said(PULLING)), default=0)
        ends = [_moment(event) for event in events if not event["message"].startswith(PULLING)]
        if began > max(ends, default=0):
            seen.add(began)
            self._ended.pop(pull, None)
            return now - began < LONGEST_SECONDS
        if seen:
            # The kubelet pauses before it tries again.
            self._ended.setdefault(pull, min(now, max(ends, default=0)))
        return False


def pods_in(namespace: str, selector: str = "") -> str:
    return f"/api/v1/namespaces/{namespace}/pods?{urlencode({'labelSelector': selector})}"


def _moment(event: Object) -> float:
    return datetime.strptime(event["lastTimestamp"], "%Y-%m-%dT%H:%M:%S%z").timestamp()
