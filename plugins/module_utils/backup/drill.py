"""Prove that a snapshot and a set of keys give a working API, on scratch servers that reach nothing else."""

from __future__ import annotations

import http.client
import json
import secrets
import ssl
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from .. import files
from ..errors import Failure
from ..etcd import scratch, snapshot
from ..waiting import NotYet, wait_for
from .config import Programs
from .keys import ENCRYPTION

CANARY = "kube-system/keelson-canary"
CANARY_PATH = "/api/v1/namespaces/kube-system/secrets/keelson-canary"
PORT = 6443
PAGE = 100
METADATA_ONLY = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json"
COUNTED = {
    "/api/v1": ("namespaces", "nodes", "pods", "services", "configmaps", "persistentvolumes"),
    "/apis/apps/v1": ("deployments", "statefulsets", "daemonsets"),
    "/apis/apiextensions.k8s.io/v1": ("customresourcedefinitions",),
}


@dataclass(frozen=True)
class Report:
    # Whether the canary is there. If it is, it was read, like every other Secret.
    canary: bool
    counts: dict[str, int]


def run(programs: Programs, snapshot_file: Path, keys: Path, parent: Path) -> Report:
    """`keys` is laid out like /etc/kubernetes. Works in a private directory below `parent`. Needs root."""
    files.require_space(parent, snapshot_file.stat().st_size + snapshot.WAL_BYTES, "the scratch etcd")
    with tempfile.TemporaryDirectory(dir=parent.absolute(), prefix=".drill-") as name:
        work, token = Path(name), secrets.token_hex()
        peer = scratch.PEER_URL
        member = snapshot.Membership("drill", [peer], f"drill={peer}", "drill")
        snapshot.unpack(programs.etcdutl, snapshot_file, work / "etcd", member)
        files.write(work / "tokens.csv", f"{token},drill,drill,system:masters\n".encode(), 0o600)
        with scratch.etcd(programs.etcd, programs.etcdctl, work / "etcd") as ctl:
            ctl.run("alarm", "disarm")
            with scratch.running(_api_server(programs.kube_apiserver, keys.absolute(), work)) as require_alive:
                return _inspect(_Api(work / "tls/apiserver.crt", token, require_alive))


def _api_server(program: str, keys: Path, work: Path) -> list[str]:
    flags = {
        "etcd-servers": scratch.CLIENT_URL,
        "encryption-provider-config": keys / ENCRYPTION,
        "service-account-key-file": keys / "pki/sa.pub",
        "service-account-signing-key-file": keys / "pki/sa.key",
        "service-account-issuer": "https://drill.invalid",
        # It makes itself a certificate there.
        "cert-dir": work / "tls",
        "token-auth-file": work / "tokens.csv",
        "authorization-mode": "RBAC",
        "bind-address": "127.0.0.1",
        "advertise-address": "127.0.0.1",
        "secure-port": PORT,
        "endpoint-reconciler-type": "none",
        "disable-admission-plugins": "MutatingAdmissionWebhook,ValidatingAdmissionWebhook",
        "enable-priority-and-fairness": "false",
        # The cache would hold the whole cluster in memory, beside the real API server's.
        "watch-cache": "false",
    }
    return [program, *(f"--{name}={value}" for name, value in flags.items())]


@dataclass(frozen=True)
class _Api:
    certificate: Path
    token: str
    require_alive: Callable[[], None]

    def get(self, path: str, timeout: float = 60) -> dict[str, Any] | None:
        """None if there is no such object."""
        return wait_for(f"the scratch API server to answer {path}", lambda: self._attempt(path), timeout)

    def _attempt(self, path: str) -> dict[str, Any] | None:
        self.require_alive()
        headers = {"Authorization": f"Bearer {self.token}", "Accept": METADATA_ONLY if "?" in path else "*/*"}
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        connection = http.client.HTTPSConnection("127.0.0.1", PORT, context=context, timeout=90)
        try:
            context.load_verify_locations(self.certificate)
            connection.request("GET", path, headers=headers)
            response = connection.getresponse()
            body: dict[str, Any] = json.load(response)
        except (OSError, ValueError, http.client.HTTPException) as error:
            raise NotYet(str(error)) from None
        finally:
            connection.close()
        if response.status in (200, 404):
            return body if response.status == 200 else None
        said = str(body.get("message"))[:500]
        if response.status == 500 and "/secrets" in path:
            raise Failure(f"The snapshot's Secrets cannot be decrypted with these encryption keys: {said}")
        raise NotYet(f"status {response.status}: {said}")


def _inspect(api: _Api) -> Report:
    canary = api.get(CANARY_PATH, timeout=300) is not None
    counts = {"secrets": 0}
    # Page by page, so that each one is decrypted: after a rotation the canary may not speak for the others.
    query = {"limit": PAGE}
    while page := api.get(f"/api/v1/secrets?{urlencode(query)}"):
        counts["secrets"] += len(page["items"] or ())
        if not page["metadata"].get("continue"):
            break
        query["continue"] = page["metadata"]["continue"]
    for group, kinds in COUNTED.items():
        for kind in kinds:
            first = api.get(f"{group}/{kind}?limit=1")
            if first is None:
                raise Failure(f"The scratch API server does not serve {kind}.")
            counts[kind] = len(first["items"] or ()) + first["metadata"].get("remainingItemCount", 0)
    return Report(canary, counts)
