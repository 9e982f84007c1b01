from ipaddress import ip_address

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from ansible_collections.keelson.k8s.plugins.module_utils.kube import approval
from tests.authorities import name_of

KEY = ec.generate_private_key(ec.SECP256R1())
APPLICANTS = {
    "cp1": approval.Applicant("192.0.2.11", 10250, "", awaited=True),
    "w1": approval.Applicant("192.0.2.14", 10250, "abc123", awaited=True),
    "w2": approval.Applicant("192.0.2.15", 10250, "def456", awaited=True),
}
OWN_NAMES = [x509.DNSName("w1"), x509.IPAddress(ip_address("192.0.2.14"))]
JOINING = {
    "signerName": approval.CLIENT_SIGNER,
    "username": "system:bootstrap:abc123",
    "usages": ["digital signature", "client auth"],
}
SERVING = {
    "signerName": approval.SERVING_SIGNER,
    "username": "system:node:w1",
    "groups": ["system:nodes"],
    "usages": ["digital signature", "server auth"],
    "names": OWN_NAMES,
}


def objection(subject="CN=system:node:w1,O=system:nodes", names=(), ca=False, **spec):
    request = x509.CertificateSigningRequestBuilder(name_of(subject))
    request = request.add_extension(x509.BasicConstraints(ca, None), critical=True)
    if names:
        request = request.add_extension(x509.SubjectAlternativeName(names), critical=False)
    pem = request.sign(KEY, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)
    return approval.objection(spec, approval.read(pem), APPLICANTS)


def test_what_a_kubelet_asks_for_is_approved():
    assert objection(**JOINING) is None
    assert objection(**SERVING) is None
    assert objection(**{**SERVING, "usages": [*SERVING["usages"], "key encipherment"], "names": OWN_NAMES[1:]}) is None


@pytest.mark.parametrize(
    ("difference", "reason"),
    [
        ({"subject": "CN=system:node:cp1,O=system:nodes"}, "may not join as cp1"),
        ({"subject": "CN=system:node:w2,O=system:nodes"}, "may not join as w2"),
        ({"subject": "CN=system:node:cp1,O=system:nodes", "username": "system:bootstrap:"}, "may not join"),
        ({"subject": "CN=system:node:w9,O=system:nodes"}, "no node of the inventory"),
        ({"subject": "CN=system:node:w1,O=system:nodes,O=system:masters"}, "no node of the inventory"),
        ({"subject": "CN=system:node:w1,CN=system:node:cp1,O=system:nodes"}, "no node of the inventory"),
        ({"names": OWN_NAMES}, "may not join"),
        ({"usages": ["digital signature", "client auth", "server auth"]}, "usages"),
        ({"ca": True}, "of a CA"),
    ],
)
def test_a_token_is_good_for_its_own_nodes_client_certificate_only(difference, reason):
    assert reason in objection(**{**JOINING, **difference})


@pytest.mark.parametrize(
    ("difference", "reason"),
    [
        ({"username": "system:node:w2"}, "system:node:w2 is not w1"),
        ({"username": "system:bootstrap:abc123"}, "is not w1"),
        ({"groups": []}, "is not w1"),
        ({"names": [*OWN_NAMES, x509.IPAddress(ip_address("192.0.2.11"))]}, "names IPAddress:192.0.2.11"),
        ({"names": [*OWN_NAMES, x509.DNSName("kubernetes.default")]}, "names DNSName:kubernetes.default"),
        ({"names": [x509.UniformResourceIdentifier("w1")]}, "names UniformResourceIdentifier"),
        ({"names": []}, "names nothing"),
        ({"usages": ["digital signature", "client auth"]}, "usages"),
    ],
)
def test_a_serving_certificate_needs_the_node_itself_and_its_own_names(difference, reason):
    assert reason in objection(**{**SERVING, **difference})
