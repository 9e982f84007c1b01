"""Certificates that an operator's own PKI would issue."""

import datetime

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

PEM = serialization.Encoding.PEM


def name_of(subject):
    """The oldest `cryptography` parses none."""
    fields = {"CN": x509.NameOID.COMMON_NAME, "O": x509.NameOID.ORGANIZATION_NAME}
    pairs = [part.split("=") for part in subject.split(",")]
    return x509.Name([x509.NameAttribute(fields[field], value) for field, value in reversed(pairs)])


class Issued:
    """Self-signed without an issuer. `days` are when it begins and ends, from now."""

    def __init__(self, subject, issuer=None, ca=True, days=(-1, 30), extensions=(), key=None):
        self.key = key or ec.generate_private_key(ec.SECP256R1())
        self.name = name_of(subject)
        issuer, now = issuer or self, datetime.datetime.now(datetime.timezone.utc)
        start, end = (now + datetime.timedelta(days=each) for each in days)
        builder = x509.CertificateBuilder(
            issuer.name, self.name, self.key.public_key(), x509.random_serial_number(), start, end
        )
        for extension in (x509.BasicConstraints(ca, None), *extensions):
            builder = builder.add_extension(extension, critical=False)
        self.pem = builder.sign(issuer.key, hashes.SHA256()).public_bytes(PEM).decode()
        plain = (serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption())
        self.key_pem = self.key.private_bytes(PEM, *plain).decode()


def as_settings(ca, *chain):
    return {"kube_ca_certificate": "".join(each.pem for each in (*chain, ca)), "kube_ca_key": ca.key_pem}


def signing_request(subject, *names):
    builder = x509.CertificateSigningRequestBuilder(name_of(subject))
    if names:
        builder = builder.add_extension(x509.SubjectAlternativeName(names), critical=False)
    return builder.sign(ec.generate_private_key(ec.SECP256R1()), hashes.SHA256()).public_bytes(PEM)
