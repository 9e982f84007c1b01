"""The operator's own CA and encryption key. They seed a new cluster or a rotation, and are never imposed later."""

from __future__ import annotations

import codecs
import datetime
from collections.abc import Collection
from dataclasses import asdict
from typing import Any

from ...module_utils.host.part import digest_of
from ...module_utils.pki import pem, rings
from ...module_utils.pki.keys import Recipe
from ...module_utils.pki.rings import Key
from ..cluster.spec import Cluster, Host
from ..components import work
from ..problems import Problems

SETTINGS = {rings.KUBERNETES: "kube_ca_certificate", rings.ENCRYPTION: "kube_encryption_key"}


def usable(cluster: Cluster, problems: Problems) -> dict[str, Key]:
    """By ring. Those that a rotation has taken out are left out."""
    secret = cluster.settings.kube_encryption_key
    given = {
        rings.KUBERNETES: _authority(cluster, problems),
        rings.ENCRYPTION: secret and Key(digest_of(secret), "", secret),
    }
    found = {}
    for ring, key in given.items():
        if key and (key.mark in marks(cluster, ring) or key.mark not in cluster.record.retired.get(ring, ())):
            found[ring] = key
        elif key:
            problems.warn(f"{SETTINGS[ring]} was rotated out of the cluster, and has no effect. Unset it.")
    if authority := found.get(rings.KUBERNETES):
        _check_validity(authority, problems)
    return found


def check(cluster: Cluster, problems: Problems, rotating: Collection[str] = ()) -> None:
    for ring, key in usable(cluster, problems).items():
        if ring not in rotating and (held := marks(cluster, ring)) and key.mark not in held:
            problems.refuse(
                f"{SETTINGS[ring]} is not the cluster's, and cannot change in this playbook: what the present key has "
                f"signed or encrypted would be lost. To move to it, run {rings.PLAYBOOKS[ring]}. Otherwise unset it.",
                setting=SETTINGS[ring],
            )


def marks(cluster: Cluster, ring: str) -> list[str]:
    return [key.mark for key in cluster.rings.get(ring, ())]


def recipe(cluster: Cluster, maker: Host) -> dict[str, Any]:
    """For the host that makes keys."""
    given = usable(cluster, Problems())
    sealed = {ring: work.seal(maker, (key.public + key.private).encode()) for ring, key in given.items()}
    return asdict(Recipe(cluster.settings.kube_key_type, cluster.settings.kube_ca_lifetime, sealed))


def _authority(cluster: Cluster, problems: Problems) -> Key | None:
    """Of a chain, only the certificate that belongs to the key. With the rest, its siblings would be trusted too."""
    chain, secret = cluster.settings.kube_ca_certificate, cluster.settings.kube_ca_key
    if not (chain and secret):
        if chain or secret:
            problems.refuse(
                "kube_ca_certificate and kube_ca_key go together. Set both, or neither.", setting="kube_ca_certificate"
            )
        return None
    from ...module_utils.pki import x509

    certificates, key = x509.parse_certificates(chain), x509.parse_key(secret.removeprefix(codecs.BOM_UTF8))
    if not certificates:
        problems.refuse(
            "kube_ca_certificate holds no certificate. Give the PEM text, or {src: FILE}.",
            setting="kube_ca_certificate",
        )
    elif not key:
        problems.refuse(
            "kube_ca_key is no RSA or ECDSA key without a passphrase. Give the PEM text, or {src: FILE}.",
            setting="kube_ca_key",
        )
    elif not (own := x509.certificate_of(key, certificates)):
        problems.refuse(
            "kube_ca_key does not match kube_ca_certificate. Give the key of that certificate.", setting="kube_ca_key"
        )
    elif not x509.may_sign(own):
        problems.refuse(
            f"kube_ca_certificate is {own.subject.rfc4514_string()}, which is no CA. "
            "Give one with the constraint CA:TRUE that may sign certificates.",
            setting="kube_ca_certificate",
        )
    else:
        public = x509.certificates_pem([own]).decode()
        return Key(pem.fingerprint(public), public, x509.key_pem(key).decode())
    return None


def _check_validity(authority: Key, problems: Problems) -> None:
    from ...module_utils.pki import x509

    start, end = x509.validity(x509.parse_certificates(authority.public.encode())[0])
    now = datetime.datetime.now(datetime.UTC)
    if end <= now:
        problems.refuse(
            f"kube_ca_certificate expired on {end:%Y-%m-%d}. Have a new one issued.", setting="kube_ca_certificate"
        )
    elif start > now:
        problems.refuse(
            f"kube_ca_certificate is not valid before {start:%Y-%m-%d %H:%M} UTC. Wait until then.",
            setting="kube_ca_certificate",
        )
