import pytest

from ansible_collections.keelson.k8s.plugins.module_utils.record import FORMED, FORMING
from tests.unit.fleet import EVERYONE, Fleet, running


def test_a_new_cluster_gets_a_random_id_and_a_name_from_it():
    one, other = Fleet("cp1").plan().record, Fleet("cp1").plan(kube_cluster_name="Shop").record
    assert one.id != other.id
    assert (one.name, other.name) == (f"k8s-{one.id[:6]}", "shop")


def test_every_host_records_forming_and_then_formed():
    steps = Fleet().plan().steps
    assert {host: record["state"] for host, record in steps["record"].items()} == dict.fromkeys(EVERYONE, FORMING)
    assert steps["formed"] == {host: {**record, "state": FORMED} for host, record in steps["record"].items()}


def test_an_interrupted_first_run_resumes_under_its_id_with_a_new_etcd_token():
    first = Fleet().plan().record
    again = Fleet().finds("cp2", record=first).plan(kube_pods_subnet="10.8.0.0/16")
    assert again.record.id == first.id and again.record.etcd_token != first.etcd_token
    assert "etcd_bootstrap" in again.steps


def test_one_host_that_says_formed_settles_it():
    fleet = running().finds_record("cp1", "cp2", "cp3", "w1", state=FORMING, revision=9)
    assert fleet.plan().work == {"record": ["cp1", "cp2", "cp3", "w1"]}


def test_hosts_of_two_clusters_stop_the_run():
    error = running().finds_record("w2", id="feed", name="other").refusals()[0]
    assert "different clusters: cp1, cp2, cp3, w1 to k8s-" in error and "w2 to other (ID feed)" in error


def test_a_host_that_was_away_brings_no_old_version_back():
    fleet = running(kube_version="1.34.3")
    away = fleet.seen["cp1"]
    fleet.converge(kube_version="1.34.10").seen["cp1"] = away
    outcome = fleet.plan(kube_version=None)
    assert outcome.record.versions["kubernetes"] == "1.34.10"
    assert outcome.work["control_plane_roll"] == ["cp1"]


def test_a_restore_outranks_any_revision():
    fleet = running().finds_record(*EVERYONE[1:], generation=1).finds_record("cp1", revision=99)
    assert fleet.plan().record.generation == 1


@pytest.mark.parametrize(
    ("name", "live", "requested"),
    [
        ("kube_pods_subnet", "10.233.64.0/18", "10.8.0.0/16"),
        ("kube_service_addresses", "10.233.0.0/18", "10.96.0.0/12"),
        ("dns_domain", "cluster.local", "corp.example"),
        ("kube_network_plugin", "flannel", "bridge"),
        ("kube_apiserver_port", 6443, 443),
    ],
)
def test_what_a_cluster_is_born_with_cannot_change(name, live, requested):
    assert (
        running()
        .refusal(**{name: requested})
        .startswith(f"{name} is {requested}, but the cluster was built with {live}")
    )


def test_a_server_that_does_not_answer_keeps_its_recorded_address():
    outcome = running().switch_off("cp1").plan()
    assert "192.0.2.11:6443" in outcome.text("w1", "balancer.cfg")
    assert outcome.work == {} and "Not read, and left as they are: cp1." in outcome.notes
