"""The keys that all servers share: made once on one host, and handed on sealed."""

from __future__ import annotations

import base64
import json
import secrets
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from .. import files, layout, sealing
from ..host.changes import Changes
from . import certificate

CA_LIFETIME = 3650 * certificate.DAY
AUTHORITIES = {layout.CA: "kubernetes", layout.FRONT_PROXY_CA: "front-proxy-ca", layout.ETCD_CA: "etcd-ca"}
# Mode, owner and group, where they are not root's alone.
ACCESS = {
    "pki/ca.key": (0o600, "kube-controller-manager", "root"),
    "pki/sa.key": (0o640, "kube-apiserver", "kube-controller-manager"),
    "encryption.yaml": (0o600, "kube-apiserver", "root"),
}


def make_missing(encryption_key: str | None, changes: Changes) -> None:
    """Only for a cluster that is forming."""
    for path, name in AUTHORITIES.items():
        if not Path(path).exists() and changes.make(f"make the CA {name}"):
            certificate.ensure(certificate.Request("ca", path, name, lifetime=CA_LIFETIME))
    if not _path("pki/sa.pub").exists() and changes.make("make the service-account key"):
        from . import x509

        # RSA, as many outside verifiers of service-account tokens know nothing else.
        key = x509.new_key("rsa-2048")
        write("pki/sa.key", x509.key_pem(key))
        write("pki/sa.pub", x509.public_pem(key))
    if not _path("encryption.yaml").exists() and changes.make("make the key that encrypts Secrets"):
        given = sealing.unseal(encryption_key, sealing.host_key()).decode() if encryption_key else None
        write("encryption.yaml", encryption_config(given or base64.b64encode(secrets.token_bytes(32)).decode()))
    if not changes.check:
        files.set_access(_path("pki/ca.key"), *ACCESS["pki/ca.key"])


def encryption_config(secret: str) -> bytes:
    # A unique name, so that a restore can merge the keys of any two moments.
    secretbox = {"keys": [{"name": f"key-{secrets.token_hex(6)}", "secret": secret}]}
    config = {
        "apiVersion": "apiserver.config.k8s.io/v1",
        "kind": "EncryptionConfiguration",
        "resources": [{"resources": ["secrets"], "providers": [{"secretbox": secretbox}, {"identity": {}}]}],
    }
    return json.dumps(config, indent=1).encode()


def offer(receivers: Mapping[str, Mapping[str, Any]], directory: str = layout.KUBERNETES) -> dict[str, str]:
    """For each host the files that it asks for by `names`, sealed for its `transport_key`."""
    return {
        host: sealing.seal(json.dumps(_read(wish["names"], directory)).encode(), wish["transport_key"])
        for host, wish in receivers.items()
    }


def accept(sealed: str, changes: Changes) -> None:
    if changes.make("take the cluster's keys"):
        for name, content in json.loads(sealing.unseal(sealed, sealing.host_key())).items():
            write(name, content.encode())


def write(name: str, content: bytes) -> None:
    public = name.endswith((".crt", ".pub"))
    files.write(_path(name), content, *ACCESS.get(name, (0o644 if public else 0o600, "root", "root")))


def _read(names: Sequence[str], directory: str) -> dict[str, str]:
    return {name: Path(directory, name).read_text() for name in names}


def _path(name: str) -> Path:
    return Path(layout.KUBERNETES, name)
