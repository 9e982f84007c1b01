import hashlib
import json

from ansible_collections.keelson.k8s.plugins.module_utils import layout, sealing
from ansible_collections.keelson.k8s.plugins.module_utils.pki import rings
from tests.unit.fleet import EVERYONE, SERVERS, Fleet, running


def offer(outcome):
    [found] = outcome.steps["keys_offer"].values()
    return outcome.plan.facts["key_donor"], found["make"]


def received(outcome):
    [found] = outcome.steps["keys_offer"].values()
    assert list(outcome.steps["keys_accept"]) == list(found["receivers"])
    return {host: receiver["names"] for host, receiver in found["receivers"].items()}


def without(fleet, name, *hosts):
    return fleet.finds(*hosts, keys={key: digest for key, digest in fleet.seen[hosts[0]].keys.items() if key != name})


def test_one_host_makes_the_keys_and_each_other_gets_only_what_its_jobs_need():
    outcome = Fleet("cp1", "cp2", "etcd1", "w1").plan()
    assert offer(outcome) == ("cp1", True)
    assert received(outcome) == {
        "cp2": list(layout.CLUSTER_KEYS),
        "etcd1": ["pki/etcd/ca.crt", "pki/etcd/ca.key"],
        "w1": ["pki/ca.crt"],
    }


def test_an_interrupted_first_run_goes_on_where_most_keys_are():
    fleet = Fleet().finds("cp3", record=Fleet().plan().record, keys={"pki/ca.crt": "1", "pki/ca.key": "2"})
    assert offer(fleet.plan()) == ("cp3", True)


def test_a_new_control_plane_host_gets_the_clusters_own_keys():
    outcome = running().add("cp0").plan(limit=["cp0"], kube_encryption_key="A" * 43 + "=")
    assert offer(outcome) == ("cp1", False)
    assert list(outcome.steps["keys_accept"]) == ["cp0"]
    assert outcome.steps["keys_offer"]["cp0"]["recipe"] is None


def test_a_new_worker_gets_the_ca_without_a_call_only_if_the_observation_has_all_of_its_file():
    fleet = running().add("w3")
    keys, (text, marks) = fleet.with_transport_keys(), ("a certificate\n", fleet.seen["cp1"].rings)
    for name in fleet.seen.keys() - {"w3"}:
        digests = {**fleet.seen[name].keys, "pki/ca.crt": hashlib.sha256(text.encode()).hexdigest()}
        fleet.finds(name, keys=digests, rings={**marks, rings.KUBERNETES: [rings.Key("mark", text)]})
    steps = fleet.plan().steps
    assert "keys_offer" not in steps
    assert json.loads(sealing.unseal(steps["keys_accept"]["w3"]["keys"], keys["w3"])) == {"pki/ca.crt": text}

    fleet.finds("cp1", rings={**marks, rings.KUBERNETES: [rings.Key("mark", text[:-1])]})
    assert received(fleet.plan()) == {"w3": ["pki/ca.crt"]}


def test_a_lost_key_is_copied_and_never_made_again():
    outcome = without(running(), "pki/sa.key", "cp1").plan()
    assert offer(outcome) == ("cp2", False) and received(outcome) == {"cp1": ["pki/sa.key"]}
    assert "no control-plane host that answers holds its keys" in without(running(), "pki/sa.key", *SERVERS).refusal()


def test_the_odd_one_out_is_named_and_not_overwritten():
    fleet = running()
    fleet.finds("cp1", keys={**fleet.seen["cp1"].keys, "pki/ca.key": "other"})
    assert fleet.refusal().startswith("cp1: Its pki/ca.key in /etc/kubernetes differs from that on cp2")


def test_a_host_that_missed_a_restore_takes_keys_and_gives_none():
    fleet = running().finds_record(*EVERYONE[1:], generation=1)
    outcome = fleet.finds("cp1", keys={**fleet.seen["cp1"].keys, "encryption.yaml": "old"}).plan()
    assert offer(outcome) == ("cp2", False) and received(outcome) == {"cp1": list(layout.CLUSTER_KEYS)}
