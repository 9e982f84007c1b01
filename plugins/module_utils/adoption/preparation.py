"""The half of a swap that stops nothing: the way back, the keys in our layout, and what our units will need."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from .. import layout, record
from ..etcd import peers
from ..host import convergence, health, systemd
from ..host.changes import Changes
from ..host.part import api_probe, digest_of
from ..kube import access, inheritance, roster
from ..pki import certificate, keys, rings
from ..record import ClusterRecord
from ..waiting import wait_for
from . import archive, cluster_view, old_units
from .findings import ETCD, KUBELET, NODE, SERVERS, Findings
from .inspection import ENCRYPTION_KEY, masked

# Kubespray's. It would issue kubeadm's certificates in place of ours.
RENEWAL_TIMER = "k8s-certs-renew.timer"
KUBEADM_FLAGS = "/var/lib/kubelet/kubeadm-flags.env"
# It looks at its files once a minute, if it misses the change.
RELOAD_SECONDS = 120


@dataclass(frozen=True)
class Preparation:
    findings: Findings
    # By half, all that our parts write.
    paths: dict[str, list[str]]
    converge: convergence.Convergence
    record: ClusterRecord
    # By name, the mask of each key of the old EncryptionConfiguration.
    encryption_keys: list[list[str]] = field(default_factory=list)
    makes_encryption_key: bool = False


def prepare(order: Preparation, changes: Changes) -> None:
    saved = archive.load()
    if not changes.check:
        is_new, saved = not saved, saved or archive.Archive(order.findings)
        saved.keep(_touched(order))
        if is_new:
            changes.make(f"save the way back in {layout.ADOPTION}")
        _silence(saved, changes)
    convergence.converge(order.converge, changes)
    if not record.load() and changes.make("take the cluster's keys"):
        _import_keys(order)
        if ETCD in order.findings.programs:
            peers.mark_data(order.record.etcd_token)
    if order.makes_encryption_key and changes.make("make a key for Secrets, which nothing is written with yet"):
        keys.store({rings.ENCRYPTION_FILE: rings.encryption_config([keys.encryption_key()])})
    record.claim(order.record, changes)


def _touched(order: Preparation) -> dict[str, list[str]]:
    found, paths = order.findings, {half: list(own) for half, own in order.paths.items()}
    paths[SERVERS] += [program.manifest for program in found.programs.values() if program.manifest]
    paths[SERVERS] += old_units.shadows(ETCD) if ETCD in found.programs else []
    if KUBELET in found.programs:
        paths[NODE] += filter(None, (*old_units.shadows(KUBELET), found.proxy, KUBEADM_FLAGS, layout.KUBELET_SERVING))
    return paths


def _silence(saved: archive.Archive, changes: Changes) -> None:
    packages = old_units.unheld_packages(name for name in (KUBELET, ETCD) if name in saved.findings.programs)
    if packages and changes.make(f"hold the packages {', '.join(packages)}"):
        saved.held_packages += packages
        saved.save()
        old_units.mark("hold", packages)
    if systemd.unit(RENEWAL_TIMER).enabled and changes.make(f"stop {RENEWAL_TIMER}"):
        saved.stopped_timers = [RENEWAL_TIMER]
        saved.save()
        systemd.control("disable", "--now", RENEWAL_TIMER)


def _import_keys(order: Preparation) -> None:
    texts = {name: Path(key.path).read_text() for name, key in order.findings.keys.items()}
    by_mask = {masked(secret): secret for secret in ENCRYPTION_KEY.findall(texts.pop(rings.ENCRYPTION_FILE, ""))}
    # Stored values name their key, so each keeps its name.
    if ring := [rings.Key(digest_of(by_mask[mask]), name, by_mask[mask]) for name, mask in order.encryption_keys]:
        texts[rings.ENCRYPTION_FILE] = rings.encryption_config(ring)
    keys.store(texts)


def admit(order: dict[str, Any], changes: Changes) -> None:
    """Before admin.conf is issued for a group of ours."""
    with cluster_view.as_admin(order["url"], order["ca"]) as api:
        access.grant(api, changes)
        roster.update(api, order["roster"], changes)
        if order["has_plain_secrets"]:
            inheritance.note_plain_secrets(api, changes)


@dataclass(frozen=True)
class Equipment:
    converge: convergence.Convergence
    # Sealed, from the hosts that have them.
    etcd_keys: str | None = None
    encryption_key: str | None = None
    # For the old API server, which reloads it. Kubelets are to reach that through loopback.
    api_certificate: dict[str, Any] | None = None
    api_url: str = ""


def equip(order: Equipment, changes: Changes) -> None:
    for sealed in filter(None, (order.etcd_keys, order.encryption_key)):
        keys.accept(sealed, changes)
    if changes.check and not os.path.exists(layout.CLUSTER_RECORD):
        # What follows needs the keys in their places, and the library that reads them.
        changes.make("issue our certificates, and start the balancer")
        return
    convergence.converge(order.converge, changes)
    if order.api_certificate:
        if certificate.ensure(certificate.Request(**order.api_certificate), changes.check).changed:
            changes.make("issue the API's certificate, with its old names and ours")
        if not changes.check:
            wait_for("the API server to load it", partial(health.check, api_probe(order.api_url)), RELOAD_SECONDS)
