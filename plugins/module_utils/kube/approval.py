"""Kubelets' requests for certificates: approved only when they match the inventory."""

from __future__ import annotations

import base64
import ipaddress
import os
import re
import time
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from .. import https, layout
from ..errors import Failure
from ..host.changes import Changes
from ..waiting import Deadline, NotYet, wait_for
from . import access, kept_token, nodes, roster
from .api import Api, Object, checked

REQUESTS = "/apis/certificates.k8s.io/v1/certificatesigningrequests"
CLIENT_SIGNER = "kubernetes.io/kube-apiserver-client-kubelet"
SERVING_SIGNER = "kubernetes.io/kubelet-serving"
NODE = "system:node:"
JOINER = "system:bootstrap:"
HEAD_START_SECONDS = 60
# A wildcard, or the name of a Service.
NO_HOSTS_NAME = re.compile(r"\*|\.svc(\.|$)", re.IGNORECASE)


@dataclass(frozen=True)
class Applicant:
    # With dual stack two, joined by a comma.
    address: str
    port: int
    # Of the token that this run made for the node, if it has to join.
    token_id: str
    # Whether the run waits until it serves with a certificate of the cluster.
    awaited: bool


@dataclass(frozen=True)
class Content:
    subject: list[str]
    # Prefixed by type, as in "DNSName:w1".
    names: list[str]
    is_ca: bool


@dataclass(frozen=True)
class Outsiders:
    """Nodes made by other means. They may join with a kept token, under a name that no other node has."""

    token_ids: Collection[str] = ()
    taken: Collection[str] = ()


def objection(
    spec: Object,
    content: Content,
    applicants: Mapping[str, Applicant],
    outsiders: Outsiders | None = None,
    of_cloud: Collection[str] = (),
) -> str | None:
    """`of_cloud` has more names that the requester may serve under."""
    name = next((part.removeprefix(f"CN={NODE}") for part in content.subject if part.startswith(f"CN={NODE}")), "")
    applicant, serving = applicants.get(name), spec["signerName"] == SERVING_SIGNER
    if outsiders and not serving and (token_id := spec["username"].removeprefix(JOINER)) in outsiders.token_ids:
        if applicant or name in outsiders.taken:
            return f"the kept token may not take the name {name}, which is in the inventory or the cluster"
        applicant = Applicant("", 0, token_id, False)
    if not applicant or sorted(content.subject) != [f"CN={NODE}{name}", "O=system:nodes"]:
        return f"its subject {','.join(content.subject)} is no node of the inventory"
    usages = {"digital signature", "server auth" if serving else "client auth"}
    if content.is_ca or set(spec["usages"]) - {"key encipherment"} != usages:
        return f"it asks for the usages {', '.join(spec['usages'])}" + (" of a CA" if content.is_ca else "")
    if not serving:
        joining = applicant.token_id and spec["username"] == JOINER + applicant.token_id
        return None if joining and not content.names else f"{spec['username']} may not join as {name}"
    if spec["username"] != NODE + name or "system:nodes" not in spec.get("groups", ()):
        return f"{spec['username']} is not {name}"
    strange = set(content.names) - _own_names(name, applicant) - set(of_cloud)
    if strange or not content.names:
        return f"it names {', '.join(sorted(strange)) or 'nothing'}, but {name} is at {applicant.address}"
    return None


def _own_names(name: str, applicant: Applicant) -> set[str]:
    # A kubelet lists its name as an address if it is one.
    return {f"DNSName:{name}", *(f"IPAddress:{each}" for each in (name, *applicant.address.split(",")))}


def cloud_names(node: Object, applicants: Mapping[str, Applicant]) -> set[str]:
    """The addresses on a Node of a cloud. Its kubelet can write them too, so none counts that stands for another."""
    labels = node.get("metadata", {}).get("labels", {})
    if nodes.CLOUD not in labels:
        return set()
    names = set()
    for address in (each["address"] for each in node["status"].get("addresses", ())):
        try:
            names.add(f"IPAddress:{ipaddress.ip_address(address)}")
        except ValueError:
            if not NO_HOSTS_NAME.search(address):
                names.add(f"DNSName:{address}")
    taken = {each for name, applicant in applicants.items() for each in _own_names(name, applicant)}
    # A control-plane host is an API server, and holds the CA's key.
    if nodes.CONTROL_PLANE not in labels:
        from cryptography import x509

        certificate = x509.load_pem_x509_certificate(Path(layout.PKI, "apiserver.crt").read_bytes())
        taken.update(_names(extension.value for extension in certificate.extensions))
    return {name for name in names if not any(fnmatchcase(name.lower().rstrip("."), each.lower()) for each in taken)}


def approve(api: Api, applicants: Mapping[str, Applicant], timeout: float, changes: Changes) -> list[str]:
    """Returns why requests were left pending."""
    applicants = {**_recorded(api), **applicants}
    waiting = {name for name, applicant in applicants.items() if applicant.awaited and not changes.check}

    def one_round() -> list[str]:
        refusals = _decide_pending(api, applicants, changes)
        troubles = []
        for name in sorted(waiting):
            try:
                address = applicants[name].address.partition(",")[0]
                https.request(f"https://{address}:{applicants[name].port}/healthz", layout.CA)
                waiting.remove(name)
            except NotYet as trouble:
                troubles.append(f"{name}: {trouble}")
        if troubles:
            raise NotYet("; ".join([*troubles, *refusals][:10]) + ". See `journalctl -u kubelet` there.")
        return refusals

    refusals = wait_for("kubelets to get their certificates", one_round, timeout)
    for applicant in applicants.values():
        if applicant.token_id and not changes.check:
            access.revoke_token(api, applicant.token_id)
    return refusals


def admit_in_background(api: Api, joining: Mapping[str, Applicant]) -> None:
    """A head start for `approve`, which waits and reports. It outlives the step, as other hosts start the kubelets.

    A kubelet that has no certificate within a second of its start backs off, and is seconds later with all else.
    """
    if not os.fork():
        try:
            os.setsid()
            # SSH waits for every process that holds its streams.
            for stream in range(3):
                os.dup2(os.open(os.devnull, os.O_RDWR), stream)
            admit(api, joining)
        finally:
            os._exit(0)


def admit(api: Api, joining: Mapping[str, Applicant]) -> None:
    """Ends when all have been admitted, or none has been for a while."""
    asking, deadline = {JOINER + applicant.token_id for applicant in joining.values()}, Deadline(HEAD_START_SECONDS)
    while asking and deadline.left:
        time.sleep(0.3)
        with suppress(Failure):
            requests = [each for each in api.items(REQUESTS) if each["spec"]["username"] in asking]
            if admitted := {each["spec"]["username"] for each in requests if each["status"].get("conditions")}:
                asking, deadline = asking - admitted, Deadline(HEAD_START_SECONDS)
            if any(each["spec"]["username"] in asking for each in requests):
                _decide_pending(api, {**_recorded(api), **joining}, Changes(False))


def approve_recorded(api: Api, changes: Changes) -> list[str]:
    """With nobody there: by the record that the last run left in the cluster."""
    return _decide_pending(api, _recorded(api), changes)


def _recorded(api: Api) -> dict[str, Applicant]:
    return {name: Applicant(address, 0, "", False) for name, address in roster.addresses(api).items()}


def read(pem: bytes) -> Content:
    from cryptography import x509

    request = x509.load_pem_x509_csr(pem)
    extensions = [extension.value for extension in request.extensions]
    return Content(
        subject=[attribute.rfc4514_string() for attribute in request.subject],
        names=_names(extensions),
        is_ca=any(isinstance(value, x509.BasicConstraints) and value.ca for value in extensions),
    )


def _names(extensions: Iterable[object]) -> list[str]:
    from cryptography import x509

    lists = (value for value in extensions if isinstance(value, x509.SubjectAlternativeName))
    return [f"{type(name).__name__}:{name.value}" for names in lists for name in names]


def _decide_pending(api: Api, applicants: Mapping[str, Applicant], changes: Changes) -> list[str]:
    refusals, outsiders = [], None
    for request in api.items(REQUESTS):
        spec, name = request["spec"], request["metadata"]["name"]
        # The controller manager approves a node's renewal of its client certificate.
        joins = spec["signerName"] == CLIENT_SIGNER and not spec["username"].startswith(NODE)
        if request["status"].get("conditions") or not (joins or spec["signerName"] == SERVING_SIGNER):
            continue
        if joins and outsiders is None:
            token_ids = kept_token.token_ids(api)
            outsiders = Outsiders(token_ids, nodes.ranges(api) if token_ids else ())
        try:
            content = read(base64.b64decode(spec["request"]))
            reason = objection(spec, content, applicants, outsiders)
            if reason and (requester := spec["username"].removeprefix(NODE)) in applicants:
                of_cloud = cloud_names(api.get(f"{nodes.NODES}/{requester}"), applicants)
                reason = objection(spec, content, applicants, outsiders, of_cloud)
        except ValueError:
            reason = "it cannot be read"
        if reason:
            refusals.append(f"The certificate request {name} is not approved: {reason}")
        elif changes.make(f"approve the request {name} of {spec['username']}"):
            approved = {"type": "Approved", "status": "True", "reason": "MatchesInventory"}
            path = f"{REQUESTS}/{name}/approval"
            status, answer = api.ask("PUT", path, {**request, "status": {"conditions": [approved]}})
            # Every control-plane host approves, and another may have been quicker.
            if status not in (404, 409):
                checked("PUT", path, status, answer)
    return refusals
