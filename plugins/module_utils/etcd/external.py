"""An etcd that others run. A key in it says which cluster it serves, so that no second one is built on its data."""

from __future__ import annotations

import os
import tempfile
from dataclasses import dataclass
from pathlib import Path

from .. import layout, sealing
from ..errors import Failure
from ..host.changes import Changes
from .ctl import Etcdctl

MARK = "keelson.k8s/cluster"


@dataclass(frozen=True)
class ExternalEtcd:
    etcdctl: str
    endpoints: list[str]
    # Of the CA, the certificate and the key.
    paths: list[str]
    # By path, sealed: the content of those that the run is about to write.
    contents: dict[str, str]
    # The API servers' --etcd-prefix.
    prefix: str
    cluster_id: str
    bootstraps: bool


def admit(order: ExternalEtcd, changes: Changes) -> None:
    if changes.check and not (os.path.exists(order.etcdctl) and all(order.contents.values())):
        return
    with tempfile.TemporaryDirectory(dir=layout.RUNTIME) as scratch:
        paths = [_readable(path, order.contents, scratch) for path in order.paths]
        ctl, mark = Etcdctl(order.etcdctl, order.endpoints, *paths), f"{order.prefix}/{MARK}"
        try:
            owner = ctl.run("get", mark, "--print-value-only").strip()
            keys = ctl.run("get", f"{order.prefix}/", "--prefix", "--keys-only", "--limit=2").split()
        except Failure as error:
            raise Failure(
                f"{error}. No API server was changed. Check etcd_external_endpoints, and its CA, certificate and key."
            ) from None
        if owner == order.cluster_id:
            return
        if said := objection(order, holds_data=bool(set(keys) - {mark})):
            raise Failure(f"The etcd at {', '.join(order.endpoints)} {said}")
        if changes.make(f"note the cluster's ID under {mark}"):
            ctl.run("put", mark, order.cluster_id)


def objection(order: ExternalEtcd, holds_data: bool) -> str:
    """To an etcd that lacks this cluster's mark."""
    if not order.bootstraps:
        return (
            f"does not hold this cluster's data under {order.prefix}. No API server was changed. Set "
            "etcd_external_endpoints to the cluster's own, or have its owners restore it."
        )
    if holds_data:
        return (
            f"holds another cluster's data under {order.prefix}, which new keys could not read. If that is yours and "
            "its control plane is lost, see docs/external-etcd.md. Otherwise have it emptied, or name another etcd."
        )
    return ""


def _readable(path: str, contents: dict[str, str], scratch: str) -> str:
    if path not in contents:
        return path
    copy = Path(scratch, os.path.basename(path))
    copy.write_bytes(sealing.received(contents[path]))
    return str(copy)
