import dataclasses
import datetime
import json
import os
import ssl
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from ansible_collections.keelson.k8s.plugins.module_utils.durations import DAY
from ansible_collections.keelson.k8s.plugins.module_utils.errors import Failure
from ansible_collections.keelson.k8s.plugins.module_utils.pki import certificate, kubeconfig, x509
from ansible_collections.keelson.k8s.plugins.module_utils.pki.certificate import Request, ensure, reasons

replace = dataclasses.replace
OVERDUE = {"lifetime": 800 * DAY, "renew_before": 400 * DAY}


@pytest.fixture
def ca(tmp_path):
    request = Request("ca", str(tmp_path / "ca.crt"), "test-ca")
    ensure(request)
    return request


@pytest.fixture
def leaf(tmp_path, ca):
    request = Request(
        "leaf",
        str(tmp_path / "leaf.crt"),
        "leaf",
        organizations=["b", "a"],
        sans=["api.example.com", "192.0.2.1", "2001:db8::1"],
        usages=["server", "client"],
        ca_path=ca.path,
    )
    ensure(request)
    return request


def contents(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


def shake_hands(leaf, name):
    """Mutual TLS in memory, with OpenSSL's strict checks on both sides."""
    up, down, ends = ssl.MemoryBIO(), ssl.MemoryBIO(), []
    for protocol, pipes, side in (
        (ssl.PROTOCOL_TLS_CLIENT, (down, up), {"server_hostname": name}),
        (ssl.PROTOCOL_TLS_SERVER, (up, down), {"server_side": True}),
    ):
        context = ssl.SSLContext(protocol)
        context.verify_mode, context.verify_flags = ssl.CERT_REQUIRED, ssl.VERIFY_X509_STRICT
        context.load_verify_locations(leaf.ca_path)
        context.load_cert_chain(leaf.path, leaf.key_path)
        ends.append(context.wrap_bio(*pipes, **side))
    for end in ends * 3:
        with suppress(ssl.SSLWantReadError):
            end.do_handshake()
    assert all(end.getpeercert() for end in ends)


@pytest.mark.parametrize("key_type", ["ecdsa-p256", "rsa-2048"])
def test_certificates_pass_strict_mutual_tls(tmp_path, key_type):
    ca = Request("ca", str(tmp_path / "ca.crt"), "ca", key_type=key_type)
    leaf = replace(ca, kind="leaf", path=str(tmp_path / "a.crt"), key_path=None, common_name="a", ca_path=ca.path)
    leaf = replace(leaf, sans=["a.example.com", "192.0.2.1"], usages=["server", "client"])
    assert ensure(ca).changed and ensure(leaf).changed
    assert reasons(ca) == reasons(leaf) == []
    shake_hands(leaf, "a.example.com")
    shake_hands(leaf, "192.0.2.1")
    with pytest.raises(ssl.SSLCertVerificationError):
        shake_hands(leaf, "b.example.com")


def test_validity_starts_five_minutes_early(leaf):
    start, end = x509.validity(x509.parse_certificates(Path(leaf.path).read_bytes())[0])
    assert end - start == datetime.timedelta(days=365, minutes=5)


def test_another_spelling_is_no_reason(leaf):
    respelt = replace(leaf, sans=["2001:DB8:0::1", " API.example.com.", "192.0.2.1"], organizations=["a", "b", "a"])
    assert not ensure(replace(respelt, key_type="rsa-2048", lifetime=40 * DAY)).changed
    assert replace(leaf, sans=["IP:2001:db8::1", "dns: api.example.com", "IP Address:192.0.2.1"]) == leaf


def test_a_request_survives_json(leaf):
    assert Request(**json.loads(json.dumps(dataclasses.asdict(leaf)))) == leaf


@pytest.mark.parametrize(
    ("change", "word"),
    [
        ({"common_name": "other"}, "subject"),
        ({"organizations": ["a"]}, "subject"),
        ({"sans": ["api.example.com"]}, "SANs"),
        ({"usages": ["client"]}, "usages"),
        (OVERDUE, "remaining life"),
    ],
)
def test_a_reissue_names_its_one_reason_and_keeps_the_key(tmp_path, leaf, change, word):
    request, before = replace(leaf, **change), contents(tmp_path)
    foreseen = ensure(request, check=True)
    assert contents(tmp_path) == before
    done = ensure(request)
    assert len(done.reasons) == 1 and word in done.reasons[0] and foreseen.reasons == done.reasons
    assert {name for name, data in contents(tmp_path).items() if data != before[name]} == {"leaf.crt"}
    assert reasons(request) == []


def test_a_new_ca_of_the_same_name_is_another_issuer(ca, leaf):
    os.remove(ca.path)
    os.remove(ca.key_path)
    assert "missing" in reasons(leaf)[0] and ensure(leaf, check=True).changed
    with pytest.raises(Failure, match="Make or restore the CA first"):
        ensure(leaf)
    ensure(ca)
    assert ensure(leaf).reasons == [f"the issuer is not the CA in {ca.path}"]


def test_a_renewed_ca_still_vouches_for_its_leaves(ca, leaf):
    renewal = ensure(replace(ca, **OVERDUE))
    assert renewal.after["not_after"] > renewal.before["not_after"]
    assert reasons(leaf) == []
    shake_hands(leaf, "api.example.com")


def test_the_key_picks_the_signer_from_a_bundle(tmp_path, ca, leaf):
    new = Request("ca", str(tmp_path / "new.crt"), "new-ca")
    ensure(new)
    Path(ca.path).write_bytes(Path(new.path).read_bytes() + Path(ca.path).read_bytes())
    assert reasons(ca) == reasons(leaf) == []
    assert ensure(replace(leaf, ca_key_path=new.key_path)).after["issuer"] == "CN=new-ca"
    ensure(replace(ca, **OVERDUE))
    assert Path(ca.path).read_bytes().startswith(Path(new.path).read_bytes())


@pytest.mark.parametrize("check", [False, True])
@pytest.mark.parametrize("harm", ["certificate", "key", "no key", "other key", "subject"])
def test_a_ca_is_never_replaced(tmp_path, ca, harm, check):
    if harm == "subject":
        ca = replace(ca, common_name="other")
    elif harm == "no key":
        os.remove(ca.key_path)
    else:
        data = x509.key_pem(x509.new_key("ecdsa-p256")) if harm == "other key" else b"damaged"
        Path(ca.path if harm == "certificate" else ca.key_path).write_bytes(data)
    before = contents(tmp_path)
    assert reasons(ca)
    with pytest.raises(Failure, match="is left as it is"):
        ensure(ca, check)
    assert contents(tmp_path) == before


def test_a_ca_interrupted_after_its_key_resumes(ca, leaf):
    os.remove(ca.path)
    assert ensure(ca).changed and reasons(leaf) == []


@pytest.fixture
def intermediate(tmp_path, ca):
    request = Request("ca", str(tmp_path / "issuing.crt"), "issuing", ca_path=ca.path, with_chain=True)
    assert ensure(request).after["issuer"] == "CN=test-ca" and reasons(request) == []
    return request


def test_a_leaf_follows_its_renewed_intermediate_without_a_reissue(ca, intermediate, leaf):
    below = replace(leaf, ca_path=intermediate.path, ca_key_path=None, with_chain=True)
    ensure(below)
    shake_hands(replace(below, ca_path=ca.path), "api.example.com")
    assert "remaining life" in ensure(replace(intermediate, **OVERDUE)).reasons[0]
    outcome = ensure(below)
    assert "lacks an intermediate" in outcome.reasons[0] and outcome.before == outcome.after
    assert Path(below.path).read_bytes().endswith(Path(intermediate.path).read_bytes())
    assert Path(below.path).read_text().count("BEGIN") == 2 and reasons(below) == []
    shake_hands(replace(below, ca_path=ca.path), "api.example.com")


def test_the_clusters_own_leaves_get_no_chain(intermediate, leaf):
    ensure(replace(leaf, ca_path=intermediate.path, ca_key_path=None))
    assert Path(leaf.path).read_text().count("BEGIN") == 1


def test_a_ca_keeps_its_issuer(tmp_path, ca, intermediate):
    other = Request("ca", str(tmp_path / "other.crt"), "other")
    ensure(other)
    before = contents(tmp_path)
    for request in (
        replace(ca, ca_path=other.path),
        replace(intermediate, ca_path=other.path, ca_key_path=None),
        replace(intermediate, ca_path=None, **OVERDUE),
    ):
        with pytest.raises(Failure, match="only its issuer CN=test-ca can renew it"):
            ensure(request)
    assert contents(tmp_path) == before


def test_no_ca_is_made_below_one_that_allows_none(tmp_path):
    making = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout last.key -out last.crt"
    last = ["-subj", "/CN=last", "-addext", "basicConstraints=critical,CA:TRUE,pathlen:0"]
    subprocess.run([*making.split(), *last], cwd=tmp_path, check=True, capture_output=True)
    with pytest.raises(Failure, match="allows no CA below it"):
        ensure(Request("ca", str(tmp_path / "below.crt"), "below", ca_path=str(tmp_path / "last.crt")))


def test_a_leaf_goes_from_a_ca_to_signing_itself_and_back(leaf):
    alone = replace(leaf, ca_path=None, self_signed=True)
    assert ensure(alone).reasons == ["the issuer is CN=test-ca, not the certificate itself"] and reasons(alone) == []
    assert ensure(leaf).after["issuer"] == "CN=test-ca"


@pytest.mark.parametrize("part", ["path", "key_path"])
def test_a_damaged_leaf_is_mended(leaf, part):
    Path(getattr(leaf, part)).write_bytes(b"damaged")
    assert "unreadable" in ensure(leaf).reasons[0]
    shake_hands(leaf, "api.example.com")


def test_a_wrong_mode_is_mended_without_a_reissue(leaf):
    os.chmod(leaf.key_path, 0o644)
    outcome = ensure(leaf)
    assert outcome.changed and outcome.before == outcome.after
    assert [os.stat(path).st_mode & 0o777 for path in (leaf.key_path, leaf.path)] == [0o600, 0o644]


def test_an_unknown_owner_is_a_reason_until_it_is_needed(leaf):
    request = replace(leaf, owner="no-such-user")
    assert "owner" in reasons(request)[0] and ensure(request, check=True).changed
    with pytest.raises(Failure, match="no user no-such-user"):
        ensure(request)


def test_a_kubeconfig_follows_its_server_with_the_same_credentials(tmp_path, ca):
    path = tmp_path / "admin.conf"
    request = Request("kubeconfig", str(path), "admin", ca_path=ca.path, server="https://192.0.2.1:6443")
    assert ensure(request).after["usages"] == ["client"] and reasons(request) == []
    first = kubeconfig.parse(path.read_bytes())
    ensure(replace(request, server="https://192.0.2.2:6443"))
    assert kubeconfig.parse(path.read_bytes()) == replace(first, server="https://192.0.2.2:6443")
    assert first.ca == Path(ca.path).read_bytes() and path.stat().st_mode & 0o777 == 0o600
    ensure(replace(ca, **OVERDUE))
    assert f"the trusted CAs are not those in {ca.path}" in reasons(request)


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"sans": ["https://a.example.com"]}, "neither an IP address nor a DNS name"),
        ({"sans": ["192.0.2.300"]}, "neither an IP address nor a DNS name"),
        ({"sans": ["email:a@example.com"]}, "any type but DNS: or IP:"),
        ({"sans": ["DNS:192.0.2.1"]}, "Write IP:192.0.2.1"),
        ({"sans": ["IP:a.example.com"]}, "Write DNS:a.example.com"),
        ({"self_signed": True}, "exclude each other"),
        ({"kind": "kubeconfig", "key_mode": 0o640}, "takes mode and no key_mode"),
        ({"common_name": "x" * 65}, "1 to 64 bytes"),
        ({"lifetime": DAY}, "longer than renew_before"),
        ({"ca_path": None}, "ca_path must name"),
        ({"path": "/pki/ca.pem"}, "a file of their own"),
        ({"kind": "kubeconfig"}, "https://"),
    ],
)
def test_bad_requests_are_refused(change, complaint):
    with pytest.raises(Failure, match=complaint):
        Request(**{"kind": "leaf", "path": "/pki/a.crt", "common_name": "a", "ca_path": "/pki/ca.crt", **change})


def test_durations():
    assert [certificate.seconds(text) for text in ("365d", "10m", " 1H30m")] == [365 * DAY, 600, 5400]
    with pytest.raises(Failure, match="such as 365d"):
        certificate.seconds("365")


def test_without_cryptography_a_blank_host_answers_and_issuing_names_the_package(tmp_path):
    script = f"""
import sys
sys.modules["cryptography"] = None
from {certificate.__name__} import Request, ensure, reasons
request = Request("ca", sys.argv[1], "ca")
print(reasons(request))
ensure(request)
"""
    env = {"PYTHONPATH": str(Path(__file__).parents[2] / "collections")}
    done = subprocess.run([sys.executable, "-c", script, tmp_path / "ca.crt"], env=env, capture_output=True, text=True)
    assert "the file is missing" in done.stdout
    assert "Failure: Certificates need" in done.stderr and "python3-cryptography" in done.stderr
