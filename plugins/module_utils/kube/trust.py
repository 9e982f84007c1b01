"""Bring what the cluster's objects hold of its keys up to date with this host's files."""

from __future__ import annotations

import base64
import json
from collections.abc import Collection
from pathlib import Path

from .. import layout, record
from ..addons import helm, rollouts
from ..addons.order import BUILT_IN, RELEASE_OWNER
from ..apply import sets
from ..apply.kubectl import Kubectl
from ..apply.objects import Object, key
from ..host.changes import Changes
from ..host.part import digest_of
from ..pki import rings
from ..waiting import NotYet, wait_for
from . import notes
from .api import Api

NOTE = "keelson-trust"
STAMP = "keelson.k8s/trust"
FOR_EXTENSIONS = f"{notes.CONFIG_MAPS}/extension-apiserver-authentication"
# Calico's operator makes its workloads there.
OF_AN_OPERATOR = "calico-system"
# In an adopted cluster, the pod network and the other foreign add-ons lie there.
OF_OTHER_INSTALLERS = ("kube-system", "kube-flannel", "tigera-operator")


def refresh(api: Api, kubectl: Kubectl, rotated: Collection[str], timeout: float, changes: Changes) -> None:
    held, before = rings.public(rings.read()), notes.load(api, NOTE)
    now = {ring: digest_of(sorted(key.mark for key in held[ring])) for ring in rotated if ring in rings.AUTHORITIES}
    if rings.SERVICE_ACCOUNT in now:
        now[rings.SERVICE_ACCOUNT] = held[rings.SERVICE_ACCOUNT][0].mark
    due = sorted(ring for ring in now if now[ring] != before.get(ring) and ring != rings.ETCD)
    if not due or not changes.make(f"hand the pods the new keys: {', '.join(due)}"):
        return
    # The API servers add CAs there, and take none out before it has expired.
    authorities = {"client-ca-file": layout.CA, "requestheader-client-ca-file": layout.FRONT_PROXY_CA}
    api.insist("PATCH", FOR_EXTENSIONS, {"data": {name: Path(path).read_text() for name, path in authorities.items()}})
    if rings.SERVICE_ACCOUNT in due:
        _sign_tokens_again(api, now[rings.SERVICE_ACCOUNT])
    if rings.KUBERNETES in due or rings.SERVICE_ACCOUNT in due:
        _restart_addons(api, kubectl, digest_of(now), timeout)
    notes.save(api, NOTE, now)


def _sign_tokens_again(api: Api, signer: str) -> None:
    """The controller manager fills a service account's Secret that has no token."""
    key_id = base64.urlsafe_b64encode(bytes.fromhex(signer)).decode().rstrip("=")
    for secret in api.insist("GET", "/api/v1/secrets?fieldSelector=type=kubernetes.io/service-account-token")["items"]:
        header = base64.b64decode(secret.get("data", {}).get("token", "")).partition(b".")[0]
        if json.dumps(key_id).encode() not in base64.urlsafe_b64decode(header + b"=="):
            path = f"/api/v1/namespaces/{secret['metadata']['namespace']}/secrets/{secret['metadata']['name']}"
            api.insist("PATCH", path, {"data": {"token": None}})


def _restart_addons(api: Api, kubectl: Kubectl, stamp: str, timeout: float) -> None:
    """A pod reads the cluster's CA once, as it starts. Calico hands its plugin a token only then, or after hours."""
    workloads, bundle = _addon_workloads(kubectl), Path(layout.CA).read_text()

    def published() -> None:
        for namespace in sorted({key(item).namespace for item in workloads}):
            found = api.get(f"/api/v1/namespaces/{namespace}/configmaps/kube-root-ca.crt")
            if found.get("data", {}).get("ca.crt") != bundle:
                raise NotYet(f"kube-root-ca.crt in {namespace} holds other certificates")

    wait_for("the controller manager to publish the cluster's CAs", published, timeout, 1)
    patch = {"spec": {"template": {"metadata": {"annotations": {STAMP: stamp[:16]}}}}}
    # kube-proxy first, so that no node's rules are stale while other pods move.
    for is_proxy in (True, False):
        batch = [item for item in workloads if (key(item).name == "kube-proxy") == is_proxy]
        for _, kind, namespace, name in map(key, batch):
            api.insist("PATCH", f"/apis/apps/v1/namespaces/{namespace}/{kind.lower()}s/{name}", patch)
        rollouts.wait(kubectl, batch, timeout)


def _addon_workloads(kubectl: Kubectl) -> list[Object]:
    releases = [each for each in helm.installed(kubectl).values() if each.label(RELEASE_OWNER).startswith(BUILT_IN)]
    charted = {key(item) for release in releases for item in release.objects(kubectl)}
    cluster = record.load()
    namespaces = (OF_AN_OPERATOR, *(OF_OTHER_INSTALLERS if cluster and cluster.adoption else ()))
    return [
        item
        for item in kubectl.query("daemonsets,deployments", "--all-namespaces")
        if (sets.set_of(item) or "").startswith(BUILT_IN) or key(item) in charted or key(item).namespace in namespaces
    ]
