"""The settings of keys and certificates."""

from __future__ import annotations

from dataclasses import dataclass

from ...module_utils.pki.certificate import KEY_TYPES, LONGEST_LIFE
from . import kinds
from .declaration import setting

lifetime = kinds.duration_between("2m", f"{LONGEST_LIFE // 86400}d")


@dataclass(frozen=True)
class PkiSettings:
    kube_certificate_lifetime: int = setting(
        lifetime, "365d", "How long certificates last. A kubelet's follow a change when they are next renewed."
    )
    kube_key_type: str = setting(
        kinds.choice(*KEY_TYPES), "ecdsa-p256", "Type of the keys of the servers, of people, and of new CAs."
    )
    kube_ca_lifetime: int = setting(lifetime, "3650d", "How long the CAs last that a new cluster or `rotate_ca` makes.")
    auto_renew_certificates: bool = setting(
        kinds.boolean, True, "Run the timers that renew certificates and approve the kubelets' requests."
    )
    kube_ca_certificate: bytes | None = setting(
        kinds.content, None, "Your own CA, in PEM, for a new cluster or for `rotate_ca`. Unset, one is made."
    )
    kube_ca_key: bytes | None = setting(kinds.content, None, "Its key, in PEM and without a passphrase.", secret=True)
    kube_encryption_key: str | None = setting(
        kinds.secret_key,
        None,
        "Key that encrypts Secrets, for a new cluster or for `rotate_encryption_key`. Unset, one is made.",
        secret=True,
    )
