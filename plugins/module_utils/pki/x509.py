"""Keys and certificates: the only file that needs `cryptography`. Import it where it is used, as that takes time."""

from __future__ import annotations

import datetime
import functools
import ipaddress
import re
from collections.abc import Sequence
from typing import Any, TypeVar, Union

from ..errors import Failure

try:
    from cryptography import x509
    from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec, padding, rsa
    from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID
except ImportError:
    raise Failure(
        "Certificates need Python's cryptography library, 3.4 or later, on this host. "
        "Install the package python3-cryptography."
    ) from None

Key = Union[ec.EllipticCurvePrivateKey, rsa.RSAPrivateKey]
Certificate = x509.Certificate
Extension = TypeVar("Extension", bound=x509.ExtensionType)

# So that a host whose clock is a little behind accepts a new certificate.
BACKDATE = datetime.timedelta(minutes=5)
USAGES = {"server": ExtendedKeyUsageOID.SERVER_AUTH, "client": ExtendedKeyUsageOID.CLIENT_AUTH}
PEM_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----[^-]*-----END CERTIFICATE-----")


def new_key(key_type: str) -> Key:
    if key_type == "ecdsa-p256":
        return ec.generate_private_key(ec.SECP256R1())
    if key_type in ("rsa-2048", "rsa-4096"):
        return rsa.generate_private_key(65537, int(key_type[4:]))
    raise Failure(f"Unknown key type {key_type!r}. Choose ecdsa-p256, rsa-2048 or rsa-4096.")


def type_of(key: Key) -> str:
    return f"{'rsa-' if isinstance(key, rsa.RSAPrivateKey) else 'ecdsa-p'}{key.key_size}"


def key_pem(key: Key) -> bytes:
    plain = serialization.NoEncryption()
    return key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, plain)


def public_pem(holder: Key | Certificate) -> bytes:
    return holder.public_key().public_bytes(serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo)


def certificates_pem(certificates: Sequence[Certificate]) -> bytes:
    return b"".join(certificate.public_bytes(serialization.Encoding.PEM) for certificate in certificates)


@functools.lru_cache(16)
def parse_key(pem: bytes) -> Key | None:
    """None for anything but an RSA or ECDSA key without a passphrase."""
    try:
        key = serialization.load_pem_private_key(pem, None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        return None
    return key if isinstance(key, (ec.EllipticCurvePrivateKey, rsa.RSAPrivateKey)) else None


def parse_certificates(pem: bytes) -> list[Certificate]:
    """All of a bundle, or nothing if one is damaged."""
    try:
        return [x509.load_pem_x509_certificate(block) for block in PEM_CERTIFICATE.findall(pem)]
    except ValueError:
        return []


def certificate_of(key: Key | None, certificates: Sequence[Certificate]) -> Certificate | None:
    return next((each for each in certificates if key and public_pem(each) == public_pem(key)), None)


def validity(certificate: Certificate) -> tuple[datetime.datetime, datetime.datetime]:
    if hasattr(certificate, "not_valid_after_utc"):  # cryptography 42 deprecated the other pair
        return certificate.not_valid_before_utc, certificate.not_valid_after_utc
    utc = datetime.timezone.utc
    return certificate.not_valid_before.replace(tzinfo=utc), certificate.not_valid_after.replace(tzinfo=utc)


def is_ca(certificate: Certificate) -> bool:
    constraints = _extension(certificate, x509.BasicConstraints)
    return bool(constraints and constraints.ca)


def may_sign(certificate: Certificate) -> bool:
    usage = _extension(certificate, x509.KeyUsage)
    return is_ca(certificate) and (usage is None or usage.key_cert_sign)


def may_sign_cas(certificate: Certificate) -> bool:
    constraints = _extension(certificate, x509.BasicConstraints)
    return bool(constraints and constraints.path_length != 0)


def intermediates(signer: Certificate, bundle: Sequence[Certificate]) -> list[Certificate]:
    """The signer and those above it in the bundle, short of the root: what a peer that trusts the root must be sent."""
    chain: list[Certificate] = []
    link: Certificate | None = signer
    while link and link.issuer != link.subject and link not in chain:
        chain.append(link)
        link = next((each for each in bundle if is_issued_by(chain[-1], each)), None)
    return chain


def is_issued_by(certificate: Certificate, ca: Certificate) -> bool:
    public, digest = ca.public_key(), certificate.signature_hash_algorithm
    if certificate.issuer != ca.subject or digest is None:
        return False
    try:
        if isinstance(public, rsa.RSAPublicKey):
            public.verify(certificate.signature, certificate.tbs_certificate_bytes, padding.PKCS1v15(), digest)
        elif isinstance(public, ec.EllipticCurvePublicKey):
            public.verify(certificate.signature, certificate.tbs_certificate_bytes, ec.ECDSA(digest))
        else:
            return False
    except InvalidSignature:
        return False
    return True


def describe(certificate: Certificate) -> dict[str, Any]:
    """The public properties, fit for a diff."""
    sans = _extension(certificate, x509.SubjectAlternativeName) or ()
    usages = _extension(certificate, x509.ExtendedKeyUsage) or ()
    usage_names = {oid: name for name, oid in USAGES.items()}
    return {
        "common_name": ", ".join(_values(certificate.subject, NameOID.COMMON_NAME)),
        "organizations": _values(certificate.subject, NameOID.ORGANIZATION_NAME),
        "sans": sorted({str(name.value).lower() for name in sans}),
        "usages": sorted(usage_names.get(oid, oid.dotted_string) for oid in usages),
        "issuer": certificate.issuer.rfc4514_string(),
        "not_after": validity(certificate)[1].strftime("%Y-%m-%dT%H:%M:%SZ"),
        "sha256": certificate.fingerprint(hashes.SHA256()).hex(),
    }


def issue_ca(
    key: Key,
    common_name: str,
    organizations: Sequence[str],
    lifetime: int,
    ca: Certificate | None = None,
    ca_key: Key | None = None,
    renews: Certificate | None = None,
) -> Certificate:
    """Without `ca`, a root. A renewal keeps the name and key identifier by which issued certificates find it."""
    subject = renews.subject if renews else _name(common_name, organizations)
    kept = _extension(renews, x509.SubjectKeyIdentifier) if renews else None
    builder = _builder(key, subject, ca, lifetime, ca=True)
    builder = builder.add_extension(kept or x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
    return builder.sign(ca_key or key, hashes.SHA256())


def issue_leaf(
    key: Key,
    common_name: str,
    organizations: Sequence[str],
    sans: Sequence[str],
    usages: Sequence[str],
    lifetime: int,
    ca: Certificate | None,
    ca_key: Key | None,
) -> Certificate:
    """Without `ca`, self-signed."""
    builder = _builder(key, _name(common_name, organizations), ca, lifetime, ca=False)
    builder = builder.add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
    if sans:
        builder = builder.add_extension(x509.SubjectAlternativeName(map(_general_name, sans)), critical=False)
    if usages:
        builder = builder.add_extension(x509.ExtendedKeyUsage([USAGES[usage] for usage in usages]), critical=False)
    return builder.sign(ca_key or key, hashes.SHA256())


def _builder(
    key: Key, subject: x509.Name, issuer: Certificate | None, lifetime: int, ca: bool
) -> x509.CertificateBuilder:
    now = datetime.datetime.now(datetime.timezone.utc)
    usage = x509.KeyUsage(
        digital_signature=True,
        content_commitment=False,
        key_encipherment=not ca and isinstance(key, rsa.RSAPrivateKey),
        data_encipherment=False,
        key_agreement=False,
        key_cert_sign=ca,
        crl_sign=ca,
        encipher_only=False,
        decipher_only=False,
    )
    builder = (
        x509.CertificateBuilder()
        .subject_name(subject)
        .issuer_name(issuer.subject if issuer else subject)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - BACKDATE)
        .not_valid_after(now + datetime.timedelta(seconds=lifetime))
        .add_extension(x509.BasicConstraints(ca=ca, path_length=None), critical=True)
        .add_extension(usage, critical=True)
    )
    if not issuer:
        return builder
    own = _extension(issuer, x509.SubjectKeyIdentifier)
    identifier = own or x509.SubjectKeyIdentifier.from_public_key(issuer.public_key())
    authority = x509.AuthorityKeyIdentifier.from_issuer_subject_key_identifier(identifier)
    return builder.add_extension(authority, critical=False)


def _name(common_name: str, organizations: Sequence[str]) -> x509.Name:
    attributes = [x509.NameAttribute(NameOID.ORGANIZATION_NAME, each) for each in organizations]
    return x509.Name([*attributes, x509.NameAttribute(NameOID.COMMON_NAME, common_name)])


def _general_name(san: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(san))
    except ValueError:
        return x509.DNSName(san)


def _values(name: x509.Name, oid: x509.ObjectIdentifier) -> list[str]:
    return sorted(str(attribute.value) for attribute in name.get_attributes_for_oid(oid))


def _extension(certificate: Certificate, kind: type[Extension]) -> Extension | None:
    return next((each.value for each in certificate.extensions if isinstance(each.value, kind)), None)
