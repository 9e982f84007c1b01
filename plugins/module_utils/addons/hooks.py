"""The deadline of a chart's hooks. Helm's own would run out while a hook is still getting its image."""

from __future__ import annotations

import base64
import gzip
import json
import math
import re
import time
from datetime import datetime
from typing import Any

from ..apply.converge import Request
from ..apply.kubectl import Kubectl
from ..apply.objects import Object, dig, reference_to
from ..apply.readiness import evidence, pulls_of
from ..apply.sources import as_written
from ..errors import Failure

# In place of Helm's, so that ours comes first.
NO_TIMEOUT = "--timeout=168h"


def release_in(record: Object) -> dict[str, Any]:
    """What Helm has stored in the Secret of a revision."""
    return dict(json.loads(gzip.decompress(base64.b64decode(base64.b64decode(record["data"]["release"])))))


class Hooks:
    """Those of a revision that Helm is making. Each has `timeout` from its start, or from its last pull."""

    def __init__(self, kubectl: Kubectl, namespace: str, release: str, timeout: float) -> None:
        self.kubectl, self.namespace, self.release, self.timeout = kubectl, namespace, release, timeout
        self._running: dict[str, Any] = {}
        self._objects: list[Object] = []
        self._pulls = pulls_of(kubectl, lambda: self._objects)
        self._last_seen = time.monotonic()

    def idle(self) -> float:
        self._running = self._look()
        if not self._running:
            # Helm is rendering or applying.
            return 0 if time.monotonic() - self._last_seen < 2 * self.timeout + 60 else math.inf
        text = {"name": self._running["name"], "text": self._running["manifest"]}
        written = as_written(self.kubectl, Request(texts=[text], namespace=self.namespace))
        self._objects = list(self.kubectl.fetch([reference_to(item) for _, item in written])[0].values())
        self._last_seen = time.monotonic()
        # Go writes nanoseconds, which strptime does not read.
        began = datetime.strptime(re.sub(r"\.\d+", "", self._running["last_run"]["started_at"]), "%Y-%m-%dT%H:%M:%S%z")
        return min(time.time() - began.timestamp(), self._pulls())

    def give_up(self, overdue: Failure) -> Failure:
        """Once Helm has ended. Does what that would have done after its own timeout."""
        if not (hook := self._running):
            return overdue
        events, name = ",".join(hook["events"]), f"{hook['kind']} {self.namespace}/{hook['name']}"
        lines = evidence(self.kubectl, self._objects)
        if self._objects and "hook-failed" in hook.get("delete_policies", ()):
            self.kubectl.delete([reference_to(item) for item in self._objects])
        said = f"The {events} hooks failed: {name} has not ended within {self.timeout:.0f} s."
        return Failure("\n".join([said, *lines]))

    def _look(self) -> dict[str, Any]:
        selector = f"--selector=owner=helm,name={self.release},status in (pending-install,pending-upgrade)"
        for record in self.kubectl.query("secrets", f"--namespace={self.namespace}", selector):
            stored = release_in(record)
            running = [each for each in stored.get("hooks") or () if dig(each, "last_run", "phase") == "Running"]
            if running:
                return dict(running[-1])
        return {}
