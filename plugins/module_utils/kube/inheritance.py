"""What an adopted cluster still holds as another installer has left it."""

from __future__ import annotations

import re

from ..apply.objects import SET
from ..host.changes import Changes
from . import notes
from .api import Api

# There for as long as Secrets may be stored unencrypted.
NOTE = "keelson-adoption"
SECRETS = "secrets"
# By add-on.
WORKLOADS = {"coredns": "deployments/coredns", "kube_proxy": "daemonsets/kube-proxy"}


def read(api: Api) -> dict[str, str]:
    """The foreign add-ons with their versions, and SECRETS."""
    found = {SECRETS: ""} if notes.load(api, NOTE) else {}
    for name, path in WORKLOADS.items():
        if (live := api.get(f"/apis/apps/v1/namespaces/kube-system/{path}")) and SET not in live["metadata"].get(
            "annotations", ()
        ):
            image = live["spec"]["template"]["spec"]["containers"][0]["image"]
            found[name] = "".join(re.findall(r":v?(\d+\.\d+\.\d+)", image)[:1])
    return found


def note_plain_secrets(api: Api, changes: Changes) -> None:
    if not notes.load(api, NOTE) and changes.make("note that Secrets are stored unencrypted"):
        notes.save(api, NOTE, {"plain_secrets": True})
