"""The two ends of an adoption: `undo` takes all of ours away, and `commit` the way back."""

from __future__ import annotations

import glob
import os
import shutil
from pathlib import Path
from typing import Any

from .. import layout
from ..host import accounts, kernel, ledger, systemd, unit_files
from ..host.changes import Changes
from ..host.part import DAEMONS, OUTPUT, all_recorded
from ..host.placement import make_links
from ..kube import access, inheritance, notes, roster
from ..kube.api import Api
from . import archive, cluster_view, old_units
from .findings import NODE, SERVERS

# Kubespray's. They would stay at their versions, under the names that our links need.
OLD_PROGRAMS = ("etcd", "etcdctl", "etcdctl.sh", "etcdutl", "kubeadm", "kubectl", "kubelet")
OLD_FILES = (
    f"{layout.COMMANDS}/k8s-certs-renew.sh",
    *("/etc/etcd.env", f"{layout.KUBERNETES}/kubelet.env", f"{layout.KUBERNETES}/kubelet-config.yaml"),
    *(f"{layout.UNITS}/k8s-certs-renew.{kind}" for kind in ("service", "timer")),
)


def put_files_back(order: dict[str, Any], changes: Changes) -> None:
    if not changes.make("stop our timers, and put the old certificates and files back"):
        return
    saved = archive.required()
    paths = set(saved.paths).difference(saved.halves[NODE], saved.halves[SERVERS])
    # It runs before the kubelet is swapped.
    paths |= {f"{layout.UNITS}/{DAEMONS['balancer']}"}.intersection(saved.paths)
    names = [os.path.basename(path) for path in sorted(paths) if os.path.dirname(path) == layout.UNITS]
    systemd.halt([name for name in names if unit_files.own(name)])
    saved.put_back(paths)
    systemd.control("daemon-reload")
    old_units.mark("unhold", saved.held_packages)
    for timer in saved.stopped_timers:
        systemd.control("enable", "--now", timer)


def withdraw(order: dict[str, Any], changes: Changes) -> None:
    with cluster_view.as_admin(order["url"], order["ca"]) as api:
        paths = [f"{notes.CONFIG_MAPS}/{name}" for name in (roster.NOTE, inheritance.NOTE)]
        paths += [f"{access.SECRETS}/{access.CANARY}", *(f"{access.BINDINGS}/{name}" for name in access.RIGHTS)]
        _delete(api, paths, changes)


def erase(order: dict[str, Any], changes: Changes) -> None:
    """Backups stay, and so do packages, as the old cluster may have come to use them."""
    if not changes.make("remove our programs, users and records"):
        return
    outputs = [part.facts[OUTPUT] for part in all_recorded().values() if OUTPUT in part.facts]
    for path in (*outputs, *glob.glob(f"{layout.KUBELET_PKI}/kubelet-server-2*.pem")):
        if os.path.realpath(layout.KUBELET_SERVING) != path:
            Path(path).unlink(missing_ok=True)
    for key in kernel.original_sysctls():
        kernel.restore_sysctl(key)
    accounts.remove(ledger.listed(ledger.USERS), ledger.listed(ledger.GROUPS))
    # The way back goes last, as it is what tells a later run that there is more to do.
    for directory in (layout.BINARIES, layout.CONFIG, layout.PART_RECORDS, layout.STARTED):
        shutil.rmtree(directory, ignore_errors=True)
    Path(layout.CLUSTER_RECORD).unlink(missing_ok=True)
    Path(archive.INDEX).unlink(missing_ok=True)
    shutil.rmtree(layout.STATE)


def close_kubeadms_doors(order: dict[str, Any], changes: Changes) -> None:
    """With one of its tokens, that binding lets anyone join under any node's name."""
    api = Api(order["url"])
    theirs = [each["metadata"]["name"] for each in access.tokens(api) if not access.is_our_token(each)]
    paths = [f"{access.SECRETS}/{name}" for name in (*theirs, "kubeadm-certs")]
    _delete(api, [*paths, f"{access.BINDINGS}/kubeadm:node-autoapprove-bootstrap"], changes)


def discard_way_back(order: dict[str, Any], changes: Changes) -> None:
    if not (saved := archive.load()):
        return
    # A reset would leave these copies behind, and a rotation would leave them valid.
    copies = [
        key.path
        for name, key in saved.findings.keys.items()
        if not name.endswith((".crt", ".pub"))
        and os.path.realpath(key.path) != os.path.realpath(f"{layout.KUBERNETES}/{name}")
    ]
    programs = [path for name in OLD_PROGRAMS if not os.path.islink(path := f"{layout.COMMANDS}/{name}")]
    for path in filter(os.path.isfile, (*copies, *programs, *OLD_FILES)):
        if changes.make(f"remove {path}"):
            os.unlink(path)
    for part in (part for part in all_recorded().values() if part.links):
        make_links(part, changes)
    if changes.make(f"remove {layout.ADOPTION}"):
        systemd.control("daemon-reload")
        # Or a reset would bring the old units and kubeconfigs back.
        ledger.forget_originals([*saved.halves[NODE], *saved.halves[SERVERS]])
        Path(archive.INDEX).unlink()
        shutil.rmtree(layout.ADOPTION)


def _delete(api: Api, paths: list[str], changes: Changes) -> None:
    for path in paths:
        if api.insist("GET", path) and changes.make(f"delete {'/'.join(path.split('/')[-2:])}"):
            api.insist("DELETE", path)
