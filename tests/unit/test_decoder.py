"""Orders and records come back from JSON as they were sent."""

import json
from dataclasses import asdict

import pytest

from ansible_collections.keelson.k8s.plugins.module_utils import decoder
from ansible_collections.keelson.k8s.plugins.module_utils.etcd.restarts import OneWay
from ansible_collections.keelson.k8s.plugins.module_utils.host.convergence import Convergence, Gate, Member, converge
from ansible_collections.keelson.k8s.plugins.module_utils.host.observation import Observation, PartState
from ansible_collections.keelson.k8s.plugins.module_utils.host.part import File, Part, Probe, Service
from ansible_collections.keelson.k8s.plugins.module_utils.kube import drains
from ansible_collections.keelson.k8s.plugins.module_utils.pki.rings import Key

PART = Part("etcd", files=[File("/a", "0", "")], service=Service("etcd.service", probe=Probe("tcp://a")))
ORDER = Convergence(
    5,
    parts=[PART],
    gates={"etcd": Gate({"cp2": Probe("b")}, 1)},
    member=Member("c", "d"),
    one_way=OneWay("3.6", [], ""),
)


@pytest.mark.parametrize(
    "sent", [ORDER, Convergence(5), Observation(parts={"etcd": PartState("0")}, rings={"etcd": [Key("a", "b")]})]
)
def test_nested_dataclasses_survive(sent):
    assert decoder.decode(type(sent), json.loads(json.dumps(asdict(sent)))) == sent


def test_a_function_gets_what_its_annotation_names():
    drain = drains.Drain("a", "w1", "removal", 1, False)
    assert decoder.argument(converge, "order", asdict(ORDER)) == ORDER
    assert decoder.argument(drains.empty_nodes, "order", {"nodes": [asdict(drain)]}) == {"nodes": [drain]}


def test_a_field_that_is_not_known_is_not_dropped_in_silence():
    with pytest.raises(TypeError, match="colour"):
        decoder.decode(Part, {"name": "etcd", "colour": "red"})
