"""Kubeconfigs for the controller: the admin's, or people's, whose keys are never on the host's disk."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from .. import layout, sealing
from ..host.changes import Changes
from ..kube import users
from ..kube.api import Api
from . import kubeconfig


def hand_out(order: dict[str, Any], changes: Changes) -> dict[str, Any]:
    """One for each of the people, in their order. Without any, the admin's."""
    issued = [issue(each["name"], each["lifetime"], each["key_type"], each["url"]) for each in order["people"]]
    contents = issued or [Path(layout.ADMIN_KUBECONFIG).read_bytes()]
    return {"sealed": [sealing.seal(content, order["receiver"]) for content in contents]}


def issue(name: str, lifetime: int, key_type: str, url: str) -> bytes:
    from . import x509

    identity, trusted = users.identity(Api(url), name), Path(layout.CA).read_bytes()
    ca_key = x509.parse_key(Path(layout.PKI, "ca.key").read_bytes())
    ca = x509.certificate_of(ca_key, x509.parse_certificates(trusted))
    assert ca and ca_key
    key = x509.new_key(key_type)
    # No groups: what they grant could not be taken from one person.
    certificate = x509.certificates_pem([x509.issue_leaf(key, identity, (), (), ["client"], lifetime, ca, ca_key)])
    return kubeconfig.render(kubeconfig.Kubeconfig(url, "kubernetes", name, trusted, certificate, x509.key_pem(key)))
