"""The steps of a rotation on a host. cluster.yml, which runs between them, reissues and restarts."""

from __future__ import annotations

import ssl
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from .. import layout
from ..apply.kubectl import Kubectl
from ..etcd.ctl import as_root
from ..host.changes import Changes
from ..host.part import recorded
from ..kube import inheritance, notes, reencryption, trust
from ..kube.api import Api
from ..record import Rotation
from ..waiting import NotYet, wait_for
from . import certificate, keys, pem

# An API server that misses the change of a file looks again within a minute.
RELOAD_SECONDS = 90


def shape(order: dict[str, Any], changes: Changes) -> dict[str, Any]:
    keys.advance(Rotation(**order["rotation"]), keys.Recipe(**order["recipe"]), changes)
    return {"sealed": keys.offer(order["receivers"])}


def serve(order: dict[str, Any], changes: Changes) -> None:
    """The last certificate of the old CA is the API's own. It is replaced while both are still trusted."""
    part = recorded("kube-apiserver")
    assert part
    (wanted,) = (each for each in part.certificates if each.get("oldest_issuer"))
    request = certificate.Request(**{**wanted, "oldest_issuer": False})
    if certificate.reasons(request) and changes.make(f"issue {request.path} with the new CA"):
        certificate.ensure(request)
    target = urlsplit(part.facts["url"])

    def presented() -> None:
        try:
            served = ssl.get_server_certificate((str(target.hostname), target.port or 0))
        except OSError as error:
            raise NotYet(str(error)) from None
        if pem.fingerprint(served) != pem.fingerprint(Path(request.path).read_text()):
            raise NotYet("it presents the old one")

    wait_for(f"the API server to present the new {request.path}", presented, RELOAD_SECONDS)


def rewrite(order: dict[str, Any], changes: Changes) -> None:
    changes.make(f"rewrite every Secret under the first key of {layout.ENCRYPTION_CONFIG}")
    ctl = as_root(order["etcdctl"], order["endpoints"])
    reencryption.rewrite(Api(order["url"]), ctl, order["key"], order["prefix"])


def encrypt(order: dict[str, Any], changes: Changes) -> None:
    """The Secrets that a cluster was adopted with, once every API server writes with the key."""
    if changes.check:
        changes.make("rewrite every Secret")
    else:
        rewrite(order, changes)
        Api(order["url"]).insist("DELETE", f"{notes.CONFIG_MAPS}/{inheritance.NOTE}")


def refresh(order: dict[str, Any], changes: Changes) -> None:
    if order["live"] or not changes.check:
        kubectl = Kubectl(order["kubectl"], layout.SUPER_ADMIN_KUBECONFIG)
        trust.refresh(Api(order["url"]), kubectl, order["rotated"], order["timeout"], changes)
