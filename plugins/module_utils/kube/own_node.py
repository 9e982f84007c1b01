"""A node as the API shows it to its own kubelet, before and after that restarts."""

from __future__ import annotations

import time
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from .. import layout
from ..apply.objects import condition, holds
from ..errors import Failure
from ..waiting import NotYet, wait_for
from .api import Api

# A kubelet that starts calls its pods unready until it has probed them again, and says so within this time.
REPORT_SECONDS = 2
POD_SECONDS = 60
BOOT_ID = "/proc/sys/kernel/random/boot_id"


@dataclass(frozen=True)
class OwnNode:
    url: str
    name: str

    def ready_pods(self) -> set[str] | None:
        """None if the node is not Ready, or the API does not say."""
        try:
            self._check_ready(0)
            return {uid for uid, ready in self._pods().items() if ready}
        except NotYet:
            return None

    def containers(self) -> dict[str, str]:
        """By pod and name, the IDs of those that are ready. Static pods are left out."""
        return {
            f"{pod['metadata']['namespace']}/{pod['metadata']['name']}/{each['name']}": each["containerID"]
            for pod in self._get(f"pods?fieldSelector=spec.nodeName={self.name}")["items"]
            if "kubernetes.io/config.mirror" not in pod["metadata"].get("annotations", ())
            for each in pod["status"].get("containerStatuses", ())
            if each["ready"]
        }

    def await_return(self, since: float, pods: set[str], timeout: float) -> None:
        wait_for(f"the Node {self.name} to be Ready again", lambda: self._check_ready(since), timeout)
        self._await_pods(pods, time.time())

    def await_this_boot(self, timeout: float) -> None:
        """After a quick reboot the Node still says Ready, from the boot before."""

        def back() -> tuple[set[str], float]:
            if self._get(f"nodes/{self.name}")["status"]["nodeInfo"]["bootID"] != Path(BOOT_ID).read_text().strip():
                raise NotYet("its kubelet has not reported since the host booted")
            # The API drops the fraction of its second.
            reported = min(self._check_ready(0) + 1, time.time())
            return set(self._pods()), reported

        self._await_pods(*wait_for(f"the Node {self.name} to be Ready", back, timeout))

    def _await_pods(self, pods: set[str], ready_since: float) -> None:
        reported = time.monotonic() + REPORT_SECONDS - (time.time() - ready_since)

        def serving() -> None:
            if time.monotonic() < reported or not all(self._pods().get(uid, True) for uid in pods):
                raise NotYet("some are not")

        # So that two replicas are not unready at once. A pod may also fail for reasons of its own.
        with suppress(Failure):
            wait_for("its pods to be ready again", serving, POD_SECONDS if pods else 0)

    def _check_ready(self, since: float) -> float:
        """Returns when the kubelet last said so."""
        ready = condition(self._get(f"nodes/{self.name}"), "Ready")
        said = datetime.strptime(ready["lastHeartbeatTime"], "%Y-%m-%dT%H:%M:%S%z").timestamp() if ready else -1
        if said < int(since):
            raise NotYet("its kubelet has not reported")
        if ready["status"] != "True":
            raise NotYet(ready.get("message", ""))
        return said

    def _pods(self) -> dict[str, bool]:
        pods = self._get(f"pods?fieldSelector=spec.nodeName={self.name},status.phase=Running&resourceVersion=0")
        return {pod["metadata"]["uid"]: holds(pod, "Ready") for pod in pods["items"]}

    def _get(self, path: str) -> Any:
        status, answer = Api(self.url, client=layout.KUBELET_CLIENT, timeout=10).ask("GET", f"/api/v1/{path}")
        if status != 200:
            raise NotYet(f"the API answers {status}")
        return answer
