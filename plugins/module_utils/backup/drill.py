"""Prove that a snapshot and a set of keys give a working API, on scratch servers that reach nothing else."""

from __future__ import annotations

import re
import secrets
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from .. import files
from ..errors import Failure
from ..etcd import scratch, snapshot, storage
from ..kube.api import METADATA_ONLY, Api
from ..kube.migration import Resource
from ..kube.reencryption import SECRETS
from ..waiting import NotYet, wait_for
from .config import Binaries
from .keys import ENCRYPTION

CANARY = "kube-system/keelson-canary"
CANARY_PATH = "/api/v1/namespaces/kube-system/secrets/keelson-canary"
PORT = 6443
PAGE = 100
COUNTED = {
    "/api/v1": ("namespaces", "nodes", "pods", "services", "configmaps", "persistentvolumes"),
    "/apis/apps/v1": ("deployments", "statefulsets", "daemonsets"),
    "/apis/apiextensions.k8s.io/v1": ("customresourcedefinitions",),
}

# Of the cluster's own flags, those that would lead a scratch server to the real etcd, log or network.
LEFT_OUT = ("etcd-", "tls-cert-file", "tls-private-key-file", "tls-sni", "audit-webhook", "egress-selector", "peer-")
WEBHOOKS = ("MutatingAdmissionWebhook", "ValidatingAdmissionWebhook")
# For which a list that is answered with 500 is asked for again.
LIST_SECONDS = 15


@dataclass(frozen=True)
class Configuration:
    """The cluster's own, for a scratch server that is to resemble the real one."""

    flags: Sequence[str] = ()
    # By their real paths, which they need not have yet.
    files: Mapping[str, bytes] = field(default_factory=dict)


@dataclass(frozen=True)
class Report:
    # Whether the canary is there. If it is, it was read, like every other Secret.
    canary: bool
    counts: dict[str, int]


def run(programs: Binaries, snapshot_file: Path, keys: Path, parent: Path, prefix: str) -> Report:
    with serving(programs, snapshot_file, keys, parent, prefix, Configuration()) as api:
        return _inspect(api)


@contextmanager
def serving(
    programs: Binaries, snapshot_file: Path, keys: Path, parent: Path, prefix: str, own: Configuration
) -> Iterator[ScratchServer]:
    """`keys` is laid out like /etc/kubernetes. Works in a private directory below `parent`. Needs root."""
    files.require_space(parent, snapshot_file.stat().st_size + storage.WAL_BYTES, "the scratch etcd")
    with tempfile.TemporaryDirectory(dir=parent.absolute(), prefix=".drill-") as name:
        work, token = Path(name), secrets.token_hex()
        peer = scratch.PEER_URL
        member = snapshot.Membership("drill", [peer], f"drill={peer}", "drill")
        snapshot.unpack(programs.etcdutl, snapshot_file, work / "etcd", member)
        files.write(work / "tokens.csv", f"{token},drill,drill,system:masters\n".encode(), 0o600)
        with scratch.etcd(programs.etcd, programs.etcdctl, work / "etcd") as ctl:
            ctl.run("alarm", "disarm")
            if not ctl.run("get", f"{prefix}/namespaces/kube-system", "--keys-only").strip():
                raise Failure(
                    f"The snapshot holds no cluster under {prefix}. If its API servers had another etcd-prefix, "
                    "set that in kube_apiserver_extra_args."
                )
            flags = _flags(_with_files(own, work / "files"), keys.absolute(), work, prefix)
            with scratch.running([programs.kube_apiserver, *flags]) as require_alive:
                api = Api(f"https://127.0.0.1:{PORT}", str(work / "tls/apiserver.crt"), token=token, timeout=90)
                yield ScratchServer(api, require_alive)


def _with_files(own: Configuration, directory: Path) -> list[str]:
    """The flags, naming copies of the files. One file may name another."""

    def moved(text: bytes) -> bytes:
        paths = "|".join(map(re.escape, own.files)) or "(?!)"
        return re.sub(rf"(?:{paths})(?![\w.-])".encode(), lambda path: bytes(directory) + path[0], text)

    for path, content in own.files.items():
        files.write(f"{directory}{path}", moved(content), 0o600)
    return [moved(flag.encode()).decode() for flag in own.flags]


def _flags(own: list[str], keys: Path, work: Path, prefix: str) -> list[str]:
    given = [(name, value) for name, _equals, value in (flag[2:].partition("=") for flag in own)]

    def plugins(switch: str) -> list[str]:
        named = (each for name, value in given if name == f"{switch}-admission-plugins" for each in value.split(","))
        return [each for each in named if each and each not in WEBHOOKS]

    usual = {
        "encryption-provider-config": keys / ENCRYPTION,
        "service-account-key-file": keys / "pki/sa.pub",
        "service-account-signing-key-file": keys / "pki/sa.key",
        "service-account-issuer": "https://drill.invalid",
        "authorization-mode": "RBAC",
    }
    forced = {
        "etcd-servers": scratch.CLIENT_URL,
        "etcd-prefix": prefix,
        # It makes itself a certificate there.
        "cert-dir": work / "tls",
        "token-auth-file": work / "tokens.csv",
        "bind-address": "127.0.0.1",
        "advertise-address": "127.0.0.1",
        "secure-port": PORT,
        "endpoint-reconciler-type": "none",
        "enable-admission-plugins": ",".join(plugins("enable")),
        "disable-admission-plugins": ",".join([*plugins("disable"), *WEBHOOKS]),
        "enable-priority-and-fairness": "false",
        # The cache would hold the whole cluster in memory, beside the real API server's.
        "watch-cache": "false",
        **({"audit-log-path": work / "audit.log"} if "audit-log-path" in dict(given) else {}),
    }
    kept = [(name, value) for name, value in given if name not in forced and not name.startswith(LEFT_OUT)]
    return [f"--{name}={value}" for name, value in (*(kept or usual.items()), *forced.items())]


@dataclass(frozen=True)
class ScratchServer:
    api: Api
    require_alive: Callable[[], None]

    def get(self, path: str, timeout: float = 60, accept: str = "*/*") -> dict[str, Any] | None:
        """None if there is no such object."""
        return wait_for(f"the scratch API server to answer {path}", lambda: self._attempt(path, accept), timeout)

    def pages(self, resource: Resource, whole: bool = False) -> Iterator[list[dict[str, Any]]]:
        """The server decrypts and decodes each object, even if it sends only the metadata."""
        query = {"limit": str(PAGE)}
        while True:
            path = f"{resource.base}/{resource.plural}?{urlencode(query)}"
            try:
                page = self.get(path, LIST_SECONDS, "*/*" if whole else METADATA_ONLY)
            except Failure as error:
                raise Failure(f"The stored {resource.name} cannot be read. {error}") from None
            if page is None:
                raise Failure(f"The scratch API server does not serve {resource.name}.")
            yield page["items"] or []
            if not page["metadata"].get("continue"):
                return
            query["continue"] = page["metadata"]["continue"]

    def count(self, resource: Resource) -> int:
        return sum(map(len, self.pages(resource)))

    def _attempt(self, path: str, accept: str) -> dict[str, Any] | None:
        self.require_alive()
        status, body = self.api.ask("GET", path, accept=accept)
        if status in (200, 404):
            return body if status == 200 else None
        said = str(body.get("message"))[:500]
        if status == 500 and path.startswith(("/api/v1/secrets", CANARY_PATH)):
            raise Failure(f"The snapshot's Secrets cannot be decrypted with these encryption keys: {said}")
        raise NotYet(f"status {status}: {said}")


def _inspect(api: ScratchServer) -> Report:
    canary = api.get(CANARY_PATH, timeout=300) is not None
    # Every one: after a rotation the canary may not speak for the others.
    counts = {"secrets": api.count(SECRETS)}
    for group, kinds in COUNTED.items():
        for kind in kinds:
            first = api.get(f"{group}/{kind}?limit=1", accept=METADATA_ONLY)
            if first is None:
                raise Failure(f"The scratch API server does not serve {kind}.")
            counts[kind] = len(first["items"] or ()) + first["metadata"].get("remainingItemCount", 0)
    return Report(canary, counts)
