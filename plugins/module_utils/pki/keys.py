"""The keys that all servers share: made on one host, and handed on sealed."""

from __future__ import annotations

import base64
import json
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .. import files, layout, sealing
from ..host.changes import Changes
from ..host.part import digest_of
from ..record import DROP, TRUST, Rotation
from . import pem, rings
from .rings import Key

NAMES = {rings.KUBERNETES: "kubernetes", rings.FRONT_PROXY: "front-proxy-ca", rings.ETCD: "etcd-ca"}
# Mode, owner and group, where they are not root's alone.
ACCESS = {
    "pki/ca.key": (0o600, "kube-controller-manager", "root"),
    "pki/sa.key": (0o640, "kube-apiserver", "kube-controller-manager"),
    "encryption.yaml": (0o600, "kube-apiserver", "root"),
}


@dataclass(frozen=True)
class Recipe:
    key_type: str
    ca_lifetime: int
    # By ring, sealed: the operator's own CA with its key, or encryption key.
    given: dict[str, str]


def make_missing(recipe: Recipe, changes: Changes) -> None:
    """Only for a cluster that is forming."""
    held = rings.sound(rings.read())
    for ring in (*rings.AUTHORITIES, rings.ENCRYPTION):
        complete = all(name in held for name in rings.FILES.get(ring, [rings.ENCRYPTION_FILE]))
        if not complete and changes.make(f"make the {ring} key"):
            key = _new(ring, recipe)
            store(rings.files_of(ring, [key], key))


def advance(rotation: Rotation, recipe: Recipe, changes: Changes) -> None:
    """Bring the files to the rotation's phase. Every host that has passed `trust` would come to the same bytes."""
    held = rings.read()
    for ring, marks in rotation.old.items():
        keys = rings.whole(ring, held)
        old = [key for key in keys if key.mark in marks]
        new = next((key for key in keys if key.mark not in marks), None)
        if not new:
            # A name of its own, as some programs tell CAs apart by that alone.
            new = _new(ring, recipe, f"-{secrets.token_hex(3)}")
        in_use = new
        if rotation.phase == TRUST:
            in_use = next(key for key in keys if key.mark == rings.public(held)[ring][0].mark)
        wanted = rings.files_of(ring, [new] if rotation.phase == DROP else [*old, new], in_use)
        if any(held[name] != text for name, text in wanted.items()) and changes.make(f"{ring}: {rotation.phase}"):
            store(wanted)


def hand_over(order: dict[str, Any], changes: Changes) -> dict[str, Any]:
    if order["make"]:
        make_missing(Recipe(**order["recipe"]), changes)
    return {"sealed": dict.fromkeys(order["receivers"], "") if changes.check else offer(order["receivers"])}


def take(order: dict[str, Any], changes: Changes) -> None:
    accept(order["keys"], changes)


def offer(receivers: Mapping[str, Mapping[str, Any]], directory: str = layout.KUBERNETES) -> dict[str, str]:
    """For each host the files that it asks for by `names`, sealed for its `transport_key`."""
    return {
        host: sealing.seal(json.dumps(_read(wanted["names"], directory)).encode(), wanted["transport_key"])
        for host, wanted in receivers.items()
    }


def accept(sealed: str, changes: Changes) -> None:
    if changes.make("take the cluster's keys"):
        store(json.loads(sealing.received(sealed)))


def encryption_key(given: str = "") -> Key:
    secret = given or base64.b64encode(secrets.token_bytes(32)).decode()
    # A unique name, so that a restore can merge the keys of any two moments.
    return Key(digest_of(secret), f"key-{secrets.token_hex(6)}", secret)


def _new(ring: str, recipe: Recipe, suffix: str = "") -> Key:
    given = sealing.received(recipe.given[ring]).decode() if ring in recipe.given else ""
    if ring == rings.ENCRYPTION:
        return encryption_key(given)
    from . import x509

    if given:
        public, private = pem.blocks(given, pem.CERTIFICATE)[0], pem.blocks(given, pem.PRIVATE_KEY)[0]
    elif ring == rings.SERVICE_ACCOUNT:
        # RSA, as many outside verifiers of service-account tokens know nothing else.
        key = x509.new_key("rsa-2048")
        public, private = x509.public_pem(key).decode(), x509.key_pem(key).decode()
    else:
        key = x509.new_key(recipe.key_type)
        certificate = x509.issue_ca(key, NAMES[ring] + suffix, (), recipe.ca_lifetime)
        public, private = x509.certificates_pem([certificate]).decode(), x509.key_pem(key).decode()
    return Key(pem.fingerprint(public), public, private)


def store(texts: Mapping[str, str]) -> None:
    for name, text in texts.items():
        mode = 0o644 if name.endswith((".crt", ".pub")) else 0o600
        files.write(Path(layout.KUBERNETES, name), text.encode(), *ACCESS.get(name, (mode, "root", "root")))


def _read(names: Sequence[str], directory: str) -> dict[str, str]:
    return {name: Path(directory, name).read_text() for name in names}
