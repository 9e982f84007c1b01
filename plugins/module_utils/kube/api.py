"""The API server, by default as root on a control-plane host. For calls that are polled, where kubectl is too slow."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from typing import Any

from .. import https, layout
from ..errors import Failure
from ..waiting import NotYet, wait_for

PASSING = (409, 429, 500, 502, 503, 504)
JSON = "application/json"
METADATA_ONLY = f"{JSON};as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,{JSON}"
Object = dict[str, Any]


@dataclass(frozen=True)
class Api:
    url: str
    # Unset, the cluster's.
    ca: str = ""
    # A certificate and its key, as `https.request` takes them, or a token. Without either, root's.
    client: str = ""
    token: str = field(default="", repr=False)
    timeout: float = 30

    def get(self, path: str) -> Object:
        """Empty if there is no such object."""
        return self.call("GET", path)

    def items(self, path: str) -> list[Object]:
        return list(self.get(path)["items"])

    def call(self, method: str, path: str, body: Object | None = None) -> Object:
        return checked(method, path, *self.ask(method, path, body))

    def ask(self, method: str, path: str, body: Object | None = None, accept: str = JSON) -> tuple[int, Object]:
        """The status and the answer, also if that is an error."""
        kind = "application/merge-patch+json" if method == "PATCH" else JSON
        bearer = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        status, answer = https.request(
            self.url + path,
            self.ca or layout.CA,
            "" if self.token else self.client or layout.SUPER_ADMIN,
            method=method,
            body=None if body is None else json.dumps(body).encode(),
            headers={"Content-Type": kind, "Accept": accept, "User-Agent": "keelson", **bearer},
            timeout=self.timeout,
        )
        return status, json.loads(answer) if answer.startswith(b"{") else {"message": answer.decode(errors="replace")}

    def store(self, path: str, body: Object) -> None:
        """Create the object, or merge `body` into it."""
        collection, _, name = path.rpartition("/")
        named = {**body, "metadata": {**body.get("metadata", {}), "name": name}}

        def attempt() -> None:
            if self.get(path):
                self.call("PATCH", path, named)
            else:
                self.call("POST", collection, named)

        wait_for(f"the API server to store {path}", attempt, 60, 0.5)

    def insist(self, method: str, path: str, body: Object | None = None) -> Object:
        return wait_for(f"the API server to take {method} {path}", lambda: self.call(method, path, body), 60, 0.5)


def checked(method: str, path: str, status: int, answer: Object) -> Object:
    """Raises NotYet for an error that may pass."""
    if status < 300:
        return answer
    if status == 404 and method in ("GET", "DELETE"):
        return {}
    said = answer.get("message")
    raise (NotYet if status in PASSING else Failure)(f"{method} {path} was answered with {status}: {said}")
