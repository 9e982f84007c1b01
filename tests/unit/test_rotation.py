"""The keys of each phase, the operator's own CA, and when a rotation may go on."""

import base64
from dataclasses import asdict
from pathlib import Path

import pytest

from ansible_collections.keelson.k8s.plugins.module_utils import layout
from ansible_collections.keelson.k8s.plugins.module_utils.errors import Failure
from ansible_collections.keelson.k8s.plugins.module_utils.host.changes import Changes
from ansible_collections.keelson.k8s.plugins.module_utils.pki import certificate, keys, pem, rings, x509
from ansible_collections.keelson.k8s.plugins.module_utils.record import DROP, PHASES, SWITCH, TRUST, Rotation
from ansible_collections.keelson.k8s.plugins.plugin_utils.checks import given_keys
from ansible_collections.keelson.k8s.plugins.plugin_utils.cluster import credentials
from ansible_collections.keelson.k8s.plugins.plugin_utils.operations import rotate
from ansible_collections.keelson.k8s.plugins.plugin_utils.problems import Problems
from tests.authorities import Issued, as_settings
from tests.unit.fleet import EVERYONE, SERVERS, Fleet, running

RECIPE = keys.Recipe("ecdsa-p256", 86400, {})
ALL_RINGS = (*rings.AUTHORITIES, rings.ENCRYPTION)
ROOT = Issued("CN=root")
OWN, NEXT = Issued("CN=own", ROOT), Issued("CN=next", ROOT)


@pytest.fixture
def held(monkeypatch):
    """A new cluster's key files, in memory."""
    texts = {}
    monkeypatch.setattr(rings, "read", lambda: dict(texts))
    monkeypatch.setattr(keys, "store", texts.update)
    keys.make_missing(RECIPE, Changes(check=False))
    return texts


def marks(texts):
    return {ring: [key.mark for key in found] for ring, found in rings.public(texts).items()}


def test_each_phase_accepts_what_the_one_before_uses_and_can_be_repeated(held):
    old, seen = marks(held), []
    assert sorted(old) == sorted(ALL_RINGS)
    for phase in PHASES:
        for repeated in (False, True):
            keys.advance(Rotation(phase, old), RECIPE, changes := Changes(check=False))
            assert bool(changes.done) != repeated
        seen.append(marks(held))
    for ring, (first,) in old.items():
        (new,) = seen[2][ring]
        assert new != first and [each[ring] for each in seen[:2]] == [[first, new], [new, first]]


def test_the_apis_certificate_stays_with_the_old_ca_and_the_others_get_new_keys(held, tmp_path):
    def issuers_and_keys():
        for name in ("ca.crt", "ca.key"):
            (tmp_path / name).write_text(held[f"pki/{name}"])
        common = {"kind": "leaf", "common_name": "a", "ca_path": str(tmp_path / "ca.crt"), "exact": True}
        requests = [
            certificate.Request(path=str(tmp_path / f"{n}.crt"), oldest_issuer=n, **common) for n in (True, False)
        ]
        return [(certificate.ensure(each).after["issuer"], Path(each.key_path).read_text()) for each in requests]

    old, (api, other) = marks(held), issuers_and_keys()
    keys.advance(Rotation(TRUST, old), RECIPE, Changes(check=False))
    assert issuers_and_keys() == [api, other]
    keys.advance(Rotation(SWITCH, old), RECIPE, Changes(check=False))
    switched = issuers_and_keys()
    assert switched[0] == api and not set(switched[1]) & set(other)
    assert len(x509.parse_certificates(held["pki/ca.key"].encode())) == 1


def refusals(fleet, **settings):
    problems = Problems()
    given_keys.check(fleet.cluster(problems, **settings), problems)
    return " ".join(problems.errors)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({**as_settings(OWN), "kube_ca_key": NEXT.key_pem}, "does not match"),
        (as_settings(Issued("CN=old", ROOT, days=(-9, -1))), "expired on"),
        (as_settings(Issued("CN=early", ROOT, days=(1, 9))), "is not valid before"),
        (as_settings(Issued("CN=leaf", ROOT, ca=False)), "CN=leaf, which is no CA"),
        ({"kube_ca_certificate": OWN.pem}, "Set both"),
        ({**as_settings(OWN), "kube_ca_certificate": "ca.crt"}, "{src: FILE}"),
        ({**as_settings(OWN), "kube_ca_key": OWN.pem}, "is no RSA or ECDSA key"),
    ],
)
def test_an_unfit_ca_is_refused(settings, words):
    assert words in refusals(Fleet("cp1"), **settings)


def test_of_a_chain_only_the_intermediate_is_taken_however_it_was_saved():
    saved = {name: "\ufeff" + text.replace("\n", "\r\n") for name, text in as_settings(OWN, ROOT).items()}
    cluster = Fleet("cp1").cluster(problems := Problems(), **saved)
    assert given_keys.usable(cluster, problems)["kubernetes"].public == OWN.pem and not problems.errors


def ring_of(*authorities):
    return [rings.Key(pem.fingerprint(each.pem), each.pem) for each in authorities]


def with_keys(*authorities):
    held = {ring: [rings.Key(f"mark of {ring}", "name")] for ring in ALL_RINGS} | {"kubernetes": ring_of(*authorities)}
    return running().finds(*SERVERS, rings=held)


def test_a_given_ca_that_was_rotated_out_is_not_imposed_again():
    fleet = with_keys(NEXT)
    assert "run rotate_ca" in refusals(fleet, **as_settings(OWN))
    fleet.finds_record(*EVERYONE, retired={"kubernetes": [pem.fingerprint(OWN.pem)]})
    assert not refusals(fleet, **as_settings(OWN))


@pytest.mark.parametrize(
    ("issuer", "days", "verdict"),
    [(NEXT, 9, "SOUND"), (OWN, 9, "OUTDATED"), (ROOT, 9, "VOID"), (NEXT, -0.1, "VOID")],
)
def test_a_kubelet_renews_in_its_own_name_only_while_it_is_trusted(issuer, days, verdict):
    held = {layout.KUBELET_CLIENT: Issued("CN=w1", issuer, ca=False, days=(-1, days)).pem}
    outcome = with_keys(NEXT, OWN).finds("w1", kubelet_certificates=held).plan()
    assert credentials.of(outcome.plan.cluster, outcome.host("w1")).name == verdict
    steps = {"OUTDATED": {"node_roll", "node_approve"}, "VOID": {"node_start"}, "SOUND": set()}
    assert {name for name, hosts in outcome.work.items() if "w1" in hosts} == steps[verdict]


def decide(fleet, first=True, pause=False, named=(), offered=rings.AUTHORITIES, **settings):
    problems = Problems()
    return rotate.make_plan(
        fleet.cluster(problems, **settings), rotate.RotationRequest(offered, list(named), pause, first), problems
    )


def in_phase(phase):
    return with_keys(OWN).finds_record(*EVERYONE, rotation=asdict(Rotation(phase, {"etcd": ["old"]})))


def phase_of(decided):
    return decided.steps["rotation_shape"]["cp1"]["rotation"]["phase"]


def test_a_rotation_begins_with_a_backup_and_gives_workers_no_key():
    steps = decide(with_keys(OWN)).steps
    assert list(steps["rotation_backup"]) == SERVERS and list(steps["rotation_record"]) == EVERYONE
    assert steps["rotation_shape"]["cp1"]["receivers"]["w1"]["names"] == ["pki/ca.crt"]
    assert list(decide(with_keys(OWN), named=["etcd"]).steps["rotation_accept"]) == SERVERS[1:]


@pytest.mark.parametrize("phase", PHASES)
def test_a_rerun_repeats_the_recorded_phase_and_nothing_goes_on_without_every_server(phase):
    assert phase_of(decide(in_phase(phase).finds_part("etcd", "cp2", stale=True))) == phase
    with pytest.raises(Failure, match="cp2: It is not as it should be"):
        decide(in_phase(phase).finds_part("etcd", "cp2", stale=True), first=False)
    with pytest.raises(Failure, match="cp3: It does not answer"):
        decide(in_phase(phase).switch_off("cp3"))


def test_the_pause_comes_before_the_drop():
    assert phase_of(decide(in_phase(TRUST), first=False, pause=True)) == SWITCH
    assert not decide(in_phase(SWITCH), first=False, pause=True).steps
    assert phase_of(decide(in_phase(SWITCH), first=False)) == DROP
    assert decide(in_phase(DROP), first=False).steps["rotation_record"]["cp1"]["rotation"] == {}


def test_what_would_mix_a_rotation_with_something_else_is_refused():
    secret = base64.b64encode(bytes(32)).decode()
    for fleet, arguments, words in (
        (with_keys(OWN), {"kubelet_max_pods": 9}, "Run cluster.yml first"),
        (with_keys(OWN), as_settings(OWN), "is the one in use"),
        (with_keys(OWN), {"kube_encryption_key": secret}, "run rotate_encryption_key"),
        (with_keys(OWN).finds(*SERVERS, nodes={"outsider": {}}), {}, "outsider: It is a Node that the inventory lacks"),
        (with_keys(OWN).switch_off("w2"), {}, "w2: It does not answer"),
        (in_phase(TRUST), {"offered": (rings.ENCRYPTION,)}, "A rotation of etcd is under way"),
        (in_phase(TRUST), {"named": ["front-proxy"]}, "A rotation of etcd is under way"),
    ):
        with pytest.raises(Failure, match=words):
            decide(fleet, **arguments)
