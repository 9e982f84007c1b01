"""Return a host to how it was. Its records go last, so that a run which is cut short can be repeated."""

from __future__ import annotations

import glob
import os
import shutil
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .. import commands, layout, record
from ..backup import stores
from ..backup.labels import Label
from ..etcd.snapshot import set_aside
from ..host import accounts, drift, firewall, kernel, ledger, packages, systemd
from ..host.changes import Changes
from ..host.part import OUTPUT, VIRTUAL_ADDRESS, Part, all_recorded
from . import mounts, network, pods

KUBELET_ROOT = "/var/lib/kubelet"
RANGES = [name + six for name in ("kube_pods_subnet", "kube_service_addresses") for six in ("", "_ipv6")]
# Of the operator's, there.
SPARED = ("lost+found", "config.json", "seccomp")
OF_A_MEMBER = (
    *(layout.PKI, f"{layout.KUBERNETES}/extra", f"{layout.ENCRYPTION_CONFIG}*"),
    *(layout.ADMIN_KUBECONFIG, layout.SUPER_ADMIN_KUBECONFIG, layout.KUBELET_KUBECONFIG, layout.BOOTSTRAP_KUBECONFIG),
    *(f"{layout.KUBERNETES}/{name}.conf" for name in ("controller-manager", "scheduler")),
)
# What the kubelet and the pods of the built-in networks write.
OF_A_NODE = (
    *("/var/log/pods/*", "/var/log/containers/*", "/var/lib/cni/results/*-eth0", "/var/lib/cni/results/*-lo"),
    *("/run/cni/networks/keelson", "/var/lib/cni/networks/cbr0", "/var/lib/cni/flannel", "/run/flannel"),
    *("/var/lib/calico", "/var/log/calico", "/run/calico", "/run/cilium"),
    *(f"/{place}/*{name}*" for place in ("etc/cni/net.d", "opt/cni/bin") for name in ("flannel", "calico", "cilium")),
)
# They go only if nothing else is in them, and each before its parent.
FOLDERS = (
    *(
        f"{layout.KUBERNETES}/manifests",
        layout.KUBERNETES,
        layout.CONFIG,
        KUBELET_ROOT,
        "/root/.kube",
        "/usr/libexec/keepalived",
        "/etc/systemd/networkd.conf.d",
    ),
    *(layout.CONTAINERD_REGISTRIES, "/etc/containerd", "/etc/cni/net.d", "/etc/cni"),
    *("/etc/apparmor.d/abstractions/base.d", "/etc/apparmor.d/abstractions", "/etc/apparmor.d"),
    *("/opt/cni/bin", "/opt/cni", "/opt/containerd/bin", "/opt/containerd/lib", "/opt/containerd"),
    *("/var/lib/cni/results", "/var/lib/cni/networks", "/var/lib/cni", "/var/log/pods", "/var/log/containers"),
    *("/var/log/kubernetes", "/usr/local/share/bash-completion/completions", "/usr/local/share/bash-completion"),
    *(f"/usr/libexec/kubernetes{below}" for below in ("/kubelet-plugins/volume/exec", "/kubelet-plugins/volume")),
    *("/usr/libexec/kubernetes/kubelet-plugins", "/usr/libexec/kubernetes"),
)


@dataclass(frozen=True)
class Cleanup:
    etcd_data_dir: str
    containerd_root: str
    backups: str
    # Otherwise etcd's data is set aside.
    deletes_data: bool
    # Whether another host is to make a backup first, and its label if that is verified.
    expects_backup: bool = False
    newer_backup: dict[str, Any] | None = None


def clean(order: Cleanup, changes: Changes) -> list[str]:
    """Returns what the operator should know."""
    told = []
    if any(map(os.path.exists, (layout.STATE, layout.BINARIES))) and changes.make("remove all that was installed"):
        told = _clean(order)
    aside = _inside(order.etcd_data_dir, "member.set-aside-*")
    if aside and order.deletes_data and changes.make("delete the etcd data that was set aside"):
        told += _delete(aside)
        _remove_if_empty([order.etcd_data_dir])
    if order.newer_backup:
        told += _delete_backups(stores.Directory(Path(order.backups)), Label(**order.newer_backup), changes)
    if any(Path(order.backups).glob("etcd-*")):
        stay = f"Its backups stay in {order.backups}, and hold the cluster's keys."
        go = f"The cluster's backups in {order.backups} would be deleted, once another host has made a newer one."
        told.append(go if changes.check and order.expects_backup else stay)
    if not changes.check:
        shutil.rmtree(layout.RUNTIME)
    return told


def _clean(order: Cleanup) -> list[str]:
    parts, cluster = all_recorded(), record.load()
    links = {link for part in parts.values() for link in part.links}
    # The parts' records too, as the ledger may be lost.
    paths = {*ledger.listed(ledger.PATHS), *links, *(file.path for part in parts.values() for file in part.files)}
    paths.update(f"{layout.UNITS}/{part.service.unit}" for part in parts.values() if part.service)
    is_member = cluster or record.has_lost_its_record(parts)
    host_unit = Path(layout.UNITS, "keelson-host.service")
    swap_was_on = host_unit.exists() and "swapoff" in host_unit.read_text()
    systemd.halt([os.path.basename(path) for path in sorted(paths) if os.path.dirname(path) == layout.UNITS])
    for held in (part.facts[VIRTUAL_ADDRESS] for part in parts.values() if VIRTUAL_ADDRESS in part.facts):
        commands.attempt(["ip", "address", "flush", "to", held])
    doomed = [layout.BINARIES, "/var/lib/systemd/timers/stamp-keelson-*", *(OF_A_MEMBER if is_member else ())]
    doomed += [glob.escape(part.facts[OUTPUT]) for part in parts.values() if OUTPUT in part.facts]
    # Kubespray's keys lie behind a link.
    doomed += [glob.escape(os.path.realpath(layout.PKI))] if is_member and os.path.islink(layout.PKI) else []
    if "containerd" in parts or "kubelet" in parts:
        pods.end(KUBELET_ROOT, order.containerd_root)
    if "containerd" in parts:
        doomed.append("/run/containerd")
        if order.containerd_root not in ledger.listed(ledger.INHERITED):
            doomed += _inside(order.containerd_root, "io.containerd.*", "tmpmounts")
    if "kubelet" in parts or "bridge" in parts:
        fixed = cluster.fixed if cluster else {}
        network.clear([fixed[name] for name in RANGES if name in fixed])
        doomed += [*OF_A_NODE, *(glob.escape(str(p)) for p in Path(KUBELET_ROOT).glob("*") if p.name not in SPARED)]
    doomed += ["/root/.kube/cache"] if drift.is_our_link("/root/.kube/config") else []
    told = _leave_etcd(order) if "etcd" in parts or os.path.exists(layout.ETCD_DATA_RECORD) else []
    for path in sorted(paths):
        # A link may have been replaced by a program of the operator's.
        if path not in links or drift.is_our_link(path):
            ledger.give_back(path)
    firewall.close(parts.get("firewall", Part("firewall")))
    told += _delete(doomed)
    systemd.control("daemon-reload")
    registries = glob.glob(f"{layout.CONTAINERD_REGISTRIES}/*")
    _remove_if_empty([*registries, *FOLDERS, order.containerd_root, order.etcd_data_dir] if parts else [])
    told += _restore_system(swap_was_on)
    Path(layout.CLUSTER_RECORD).unlink(missing_ok=True)
    return told + _delete([layout.STATE])


def _delete_backups(store: stores.Directory, newer: Label, changes: Changes) -> list[str]:
    held = store.labels()
    # The directory is then a mount that the hosts share, and its backups are those of the others too.
    older = [] if newer in held else [each for each in held if each.cluster_id == newer.cluster_id]
    for label in older:
        if changes.make(f"delete the backup {label.file}"):
            store.remove(label)
    return [f"Its backups are deleted, as the cluster holds the newer {newer.file}."] if older else []


def _leave_etcd(order: Cleanup) -> list[str]:
    aside = set_aside(order.etcd_data_dir)
    # Its user is about to go, and the number may be given to another.
    with suppress(FileNotFoundError):
        os.chown(order.etcd_data_dir, 0, 0)
    return [f"Its etcd data is set aside in {aside}."] if aside and not order.deletes_data else []


def _restore_system(swap_was_on: bool) -> list[str]:
    for key in kernel.original_sysctls():
        kernel.restore_sysctl(key)
    if swap_was_on:
        commands.attempt(["swapon", "--all"])
    accounts.remove(ledger.listed(ledger.USERS), ledger.listed(ledger.GROUPS))
    kept = packages.remove(ledger.listed(ledger.PACKAGES))
    return [f"These packages stay, as something else needs them: {', '.join(kept)}."] if kept else []


def _inside(directory: str, *patterns: str) -> list[str]:
    """The operator's directory is no pattern, and may hold other things too."""
    return [f"{glob.escape(directory)}/{each}" for each in patterns if any(Path(directory).glob(each))]


def _delete(patterns: Iterable[str]) -> list[str]:
    mounted, left = set(mounts.points()), []
    for path in (path for pattern in patterns for path in glob.glob(pattern)):
        folder, name = os.path.split(path)
        left += mounts.delete(os.path.join(os.path.realpath(folder), name), mounted)
    return [f"{point} is a mount point, and was left as it is." for point in left]


def _remove_if_empty(folders: Iterable[str]) -> None:
    for folder in folders:
        with suppress(OSError):
            os.rmdir(folder)
