"""The real programs judge configurations, and get no further than reading them."""

import json

import pytest
import yaml

from ansible_collections.keelson.k8s.plugins.module_utils.errors import Failure
from ansible_collections.keelson.k8s.plugins.module_utils.host.trials import Trial, refuse_faults
from ansible_collections.keelson.k8s.plugins.plugin_utils.addons.kube_proxy import fields
from ansible_collections.keelson.k8s.plugins.plugin_utils.components import containerd, formats
from lab import conda, debian, golang
from lab.shell import run
from tests.unit.fleet import Fleet

RUNTIME = "io.containerd.cri.v1.runtime"


def to_kubelet(**extra):
    config = json.loads(Fleet("cp1").plan().text("cp1", "kubelet/config.yaml"))
    refuse_faults(Trial(str(conda.kubernetes() / "kubelet"), formats.file("", json.dumps({**config, **extra}))))


def test_the_kubelet_names_every_unknown_field_and_no_known_one():
    to_kubelet(systemReserved={"cpu": "1"})
    with pytest.raises(Failure, match=r"has sytemReserved, logging\.formt, PodsPerCore, which"):
        to_kubelet(sytemReserved={"cpu": "1"}, logging={"formt": "json"}, PodsPerCore=3)


def test_the_kubelet_names_a_value_of_the_wrong_type():
    with pytest.raises(Failure, match=r"cannot read kubelet_config_extra_args.*podsPerCore"):
        to_kubelet(podsPerCore="many")


@pytest.mark.parametrize("built", [False, True], ids=["packaged", "default"])
def test_containerd_names_every_unknown_key_and_no_known_one(built):
    program = str(golang.CONTAINERD.path() if built else debian.testing() / "usr/bin/containerd")
    other = {"runtime_type": "io.containerd.runc.v2", "options": {"BinaryName": "/bin/other"}}
    runtime = {"restrict_oom_score_adj": True, "containerd": {"runtimes": {"other": other}}, "gone": None}
    known = {"oom_score": 1, "debug": {"level": "warn"}, "metrics": {"address": ":1"}, "plugins": {RUNTIME: runtime}}
    refuse_faults(Trial(program, containerd.alone(known)))
    misspelt = {"rooot": "/x", "grpc": {"adress": "/y"}, "plugins": {RUNTIME: {"cni": {"conf_dirr": "/z"}}}}
    with pytest.raises(Failure, match=r"containerd_extra_config has rooot, grpc\.adress, cni\.conf_dirr, which"):
        refuse_faults(Trial(program, containerd.alone(misspelt)))


def test_the_fields_of_kube_proxy_are_those_that_it_writes(tmp_path):
    run(conda.kubernetes() / "kube-proxy", f"--write-config-to={tmp_path}/own.yaml")
    own = yaml.safe_load((tmp_path / "own.yaml").read_text())
    assert fields.unknown(own) == []
    listed = {(section, name) for section, names in fields.KNOWN.items() for name in names.split()}
    # It leaves these out while they are empty.
    unwritten = {("", "featureGates"), ("", "windowsRunAsService"), ("logging", "format"), ("logging", "vmodule")}
    assert {(section, name) for section, name in listed if name not in own.get(section, own)} <= unwritten
