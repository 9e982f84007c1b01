"""Have every Secret stored under the encryption key in use, and see in etcd that it is."""

from __future__ import annotations

import base64
import json
from collections.abc import Iterator

from ..errors import Failure
from ..etcd.ctl import Etcdctl
from .api import Api
from .migration import Resource, rewrite_all

SECRETS = Resource("/api/v1", "secrets", "secrets")
PAGE = 50
MOST_NAMED = 10


def rewrite(api: Api, ctl: Etcdctl, key_name: str, etcd_prefix: str) -> None:
    refusals = rewrite_all(api, SECRETS)
    first = f"{etcd_prefix}/secrets/"
    prefix = f"k8s:enc:secretbox:v1:{key_name}:".encode()
    is_new = {name.removeprefix(first): value.startswith(prefix) for name, value in _stored(ctl, first)}
    if not is_new:
        raise Failure(f"etcd holds nothing under {first}, so nothing shows that the old key can go. It was kept.")
    if old := [name for name, holds in is_new.items() if not holds]:
        raise Failure(
            f"The old key was kept, because {len(old)} Secrets are still stored under it: "
            f"{', '.join(old[:MOST_NAMED])}. Mend the cause and run again. {' '.join(refusals[:MOST_NAMED])}".strip()
        )


def _stored(ctl: Etcdctl, first: str) -> Iterator[tuple[str, bytes]]:
    # The range of the keys that begin so: 0 follows the slash.
    start, end = first, first[:-1] + "0"
    while True:
        page = json.loads(ctl.run("get", start, end, f"--limit={PAGE}", "--write-out=json", timeout=60))
        for entry in page.get("kvs", ()):
            start = base64.b64decode(entry["key"]).decode()
            yield start, base64.b64decode(entry["value"])
        if not page.get("more"):
            return
        # No character of a name sorts before this one.
        start += "!"
