import base64
from ipaddress import ip_address

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from ansible_collections.keelson.k8s.plugins.module_utils.host.changes import Changes
from ansible_collections.keelson.k8s.plugins.module_utils.kube import approval
from tests.authorities import Issued, name_of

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


def signed(subject, names=(), ca=False):
    request = x509.CertificateSigningRequestBuilder(name_of(subject))
    request = request.add_extension(x509.BasicConstraints(ca, None), critical=True)
    if names:
        request = request.add_extension(x509.SubjectAlternativeName(names), critical=False)
    return request.sign(KEY, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)


def objection(subject="CN=system:node:w1,O=system:nodes", names=(), ca=False, **spec):
    return approval.objection(spec, approval.read(signed(subject, names, ca)), APPLICANTS)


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


def test_the_head_start_outlasts_an_error_and_admits_only_what_matches(monkeypatch):
    def request(name, node):
        pem = base64.b64encode(signed(f"CN=system:node:{node},O=system:nodes"))
        return {"metadata": {"name": name}, "spec": {**JOINING, "request": pem}, "status": {}}

    requests, errors = {"own": request("own", "w1"), "other": request("other", "w2")}, [(503, {})]

    def ask(_, method, path, body=None):
        if method == "PUT":
            requests[body["metadata"]["name"]] = body
        items = list(requests.values()) if path == approval.REQUESTS else []
        return errors.pop() if errors else (200, {"items": items})

    monkeypatch.setattr(approval.Api, "ask", ask)
    approval.admit(approval.Api("https://127.0.0.1"), {"w1": APPLICANTS["w1"]})
    assert requests["own"]["status"]["conditions"][0]["type"] == "Approved" and not requests["other"]["status"]

    # Nobody asks with the token of w2, and yet it ends.
    monkeypatch.setattr(approval, "HEAD_START_SECONDS", 0.1)
    approval.admit(approval.Api("https://127.0.0.1"), {"w2": APPLICANTS["w2"]})
    assert not requests["other"]["status"]


def test_a_request_that_another_host_approves_first_fails_no_timer(monkeypatch):
    pem = base64.b64encode(signed("CN=system:node:w1,O=system:nodes"))
    request = {"metadata": {"name": "own"}, "spec": {**JOINING, "request": pem}, "status": {}}
    statuses = [403, 404, 409]

    def ask(_, method, path, body=None):
        return (statuses.pop(), {}) if method == "PUT" else (200, {"items": [request] * (path == approval.REQUESTS)})

    monkeypatch.setattr(approval.Api, "ask", ask)
    monkeypatch.setattr(approval, "_recorded", lambda api: APPLICANTS)
    for _ in range(2):
        assert approval.approve_recorded(approval.Api(""), Changes(False)) == []
    with pytest.raises(approval.Failure, match="403"):
        approval.approve_recorded(approval.Api(""), Changes(False))


def test_a_clouds_names_count_only_on_its_nodes_and_never_those_of_another(monkeypatch, tmp_path):
    of_api = x509.SubjectAlternativeName([x509.DNSName("api.example.com"), x509.IPAddress(ip_address("10.96.0.1"))])
    (tmp_path / "apiserver.crt").write_text(Issued("CN=api", extensions=[of_api]).pem)
    monkeypatch.setattr(approval.layout, "PKI", str(tmp_path))
    others = ["192.0.2.11", "W2", "api.example.com.", "10.96.0.1", "*.example.com", "hook.shop.svc"]
    status = {"addresses": [{"address": each} for each in ("203.0.113.7", "w1.cloud.example", *others)]}
    node = {"metadata": {"labels": {approval.nodes.CLOUD: "true"}}, "status": status}
    assert approval.cloud_names(node, APPLICANTS) == {"IPAddress:203.0.113.7", "DNSName:w1.cloud.example"}
    assert not approval.cloud_names({**node, "metadata": {}}, APPLICANTS)
