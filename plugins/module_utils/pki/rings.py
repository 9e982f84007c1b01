"""A ring is one of the cluster's keys with those that a rotation has put beside it. See docs/stored-formats.md."""

from __future__ import annotations

import base64
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from .. import layout
from ..host.part import digest_of
from . import pem

KUBERNETES, ETCD, FRONT_PROXY, SERVICE_ACCOUNT = AUTHORITIES = ("kubernetes", "etcd", "front-proxy", "service-account")
ENCRYPTION = "encryption"
# The public file, which lists the oldest first, and the private one, which lists first the key that signs.
FILES = {
    KUBERNETES: ("pki/ca.crt", "pki/ca.key"),
    ETCD: ("pki/etcd/ca.crt", "pki/etcd/ca.key"),
    FRONT_PROXY: ("pki/front-proxy-ca.crt", "pki/front-proxy-ca.key"),
    SERVICE_ACCOUNT: ("pki/sa.pub", "pki/sa.key"),
}
ENCRYPTION_FILE = "encryption.yaml"
# The playbook that rotates each.
PLAYBOOKS = {**dict.fromkeys(AUTHORITIES, "rotate_ca"), ENCRYPTION: "rotate_encryption_key"}


@dataclass(frozen=True)
class Key:
    # Tells it from the others of its ring, and gives nothing away.
    mark: str
    # A certificate, a public key, or the name of an encryption key.
    public: str
    private: str = field(default="", repr=False)


def read(directory: str = layout.KUBERNETES) -> dict[str, str]:
    paths = {name: Path(directory, name) for name in layout.CLUSTER_KEYS}
    return {name: path.read_text(errors="replace") for name, path in paths.items() if path.exists()}


def judged(directory: str = layout.KUBERNETES) -> tuple[dict[str, str], list[str]]:
    """The files that are sound, and the names of those that are damaged."""
    held = read(directory)
    good = sound(held)
    return good, [name for name in held if name not in good]


def sound(held: Mapping[str, str]) -> dict[str, str]:
    """Without the files that do not parse, and the pairs that do not belong together."""
    found = {name: text for name, text in held.items() if _parses(name, text)}
    for ring, pair in FILES.items():
        if all(name in found for name in pair):
            # A rotation writes the two files one after the other, so only the key that signs has to be in both.
            signer = pem.blocks(found[pair[1]], pem.PRIVATE_KEY)[0]
            if not any(key.private == signer for key in whole(ring, found)):
                found = {name: text for name, text in found.items() if name not in pair}
    return found


def _parses(name: str, text: str) -> bool:
    try:
        if name == ENCRYPTION_FILE:
            secrets = [base64.b64decode(key.private, validate=True) for key in encryption_keys(text)]
            return bool(json.loads(text) and secrets) and all(len(secret) == 32 for secret in secrets)
        kinds = {kind: pem.blocks(text, kind) for kind in (pem.CERTIFICATE, pem.PUBLIC_KEY, pem.PRIVATE_KEY)}
        marks = [pem.fingerprint(block) for blocks in kinds.values() for block in blocks]
    except ValueError:
        return False
    needed = {"crt": pem.CERTIFICATE, "pub": pem.PUBLIC_KEY, "key": pem.PRIVATE_KEY}[name.rpartition(".")[2]]
    if not kinds[needed] or len(marks) != text.count("-----BEGIN"):
        return False
    if needed != pem.PRIVATE_KEY:
        # A worker has a certificate alone, and no `cryptography`. On a server it is parsed with its key.
        return True
    from . import x509

    return all(x509.parse_key(block.encode()) for block in kinds[needed])


def public(held: Mapping[str, str]) -> dict[str, list[Key]]:
    """Each ring that is there, with the key in use first. Needs no `cryptography`."""
    found = {}
    for ring, (shared, secret) in FILES.items():
        kind = pem.PUBLIC_KEY if ring == SERVICE_ACCOUNT else pem.CERTIFICATE
        blocks = [*pem.blocks(held.get(secret, ""), kind), *pem.blocks(held.get(shared, ""), kind)]
        found[ring] = list(dict.fromkeys(Key(pem.fingerprint(block), block) for block in blocks))
    found[ENCRYPTION] = [Key(key.mark, key.public) for key in encryption_keys(held.get(ENCRYPTION_FILE, ""))]
    return {ring: keys for ring, keys in found.items() if keys}


def whole(ring: str, held: Mapping[str, str]) -> list[Key]:
    """With their private halves, the oldest first. One that lacks a half is left out."""
    if ring == ENCRYPTION:
        return encryption_keys(held[ENCRYPTION_FILE])
    from . import x509

    shared, secret = FILES[ring]
    parsed = {block: x509.parse_key(block.encode()) for block in pem.blocks(held[secret], pem.PRIVATE_KEY)}
    private = {x509.public_pem(key).decode(): block for block, key in parsed.items() if key}
    halves = {block: block for block in pem.blocks(held[shared], pem.PUBLIC_KEY)}
    for certificate in x509.parse_certificates(held[shared].encode()):
        halves[x509.certificates_pem([certificate]).decode()] = x509.public_pem(certificate).decode()
    return [Key(pem.fingerprint(block), block, private[half]) for block, half in halves.items() if half in private]


def files_of(ring: str, keys: Sequence[Key], in_use: Key) -> dict[str, str]:
    others = [key for key in keys if key != in_use]
    if ring == ENCRYPTION:
        return {ENCRYPTION_FILE: encryption_config([in_use, *others])}
    shared, secret = FILES[ring]
    # With its public half, which tells a host without `cryptography` which one signs.
    signing = "".join([in_use.private, in_use.public, *(key.private for key in others)])
    return {shared: "".join(key.public for key in keys), secret: signing}


def encryption_keys(config: str) -> list[Key]:
    found = re.findall(r'"name": *"([^"]*)",\s*"secret": *"([^"]*)"', config)
    return [Key(digest_of(secret), name, secret) for name, secret in found]


def encryption_config(keys: Sequence[Key]) -> str:
    secretbox = {"keys": [{"name": key.public, "secret": key.private} for key in keys]}
    config = {
        "apiVersion": "apiserver.config.k8s.io/v1",
        "kind": "EncryptionConfiguration",
        "resources": [{"resources": ["secrets"], "providers": [{"secretbox": secretbox}, {"identity": {}}]}],
    }
    return json.dumps(config, indent=1)
