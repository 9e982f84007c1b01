"""Hosts as sites have them: with other networks' files, network managers, Pythons and sudos."""

import json

import pytest

from ansible_collections.keelson.k8s.plugins.module_utils.host import observer, systemd
from ansible_collections.keelson.k8s.plugins.module_utils.host.observation import CniFile
from ansible_collections.keelson.k8s.plugins.plugin_utils.checks import cni_files
from tests.unit.fleet import Fleet, running

OLD, OURS = CniFile("old", "bridge"), {"10-flannel.conflist": CniFile("cbr0", "flannel")}


def test_the_files_that_containerd_considers_are_read(tmp_path):
    (tmp_path / "a.conflist").write_text(json.dumps({"name": "old", "plugins": [{"type": "bridge"}]}))
    (tmp_path / "b.conf").write_text(json.dumps({"name": "multi", "type": "multus"}))
    for name in ("c.json", "d.conflist.bak", "calico-kubeconfig"):
        (tmp_path / name).write_bytes(b"\xff[")
    (tmp_path / "e.conf").mkdir()
    assert observer.cni_files(tmp_path) == {
        "a.conflist": OLD,
        "b.conf": CniFile("multi", "multus"),
        "c.json": CniFile(),
    }


@pytest.mark.parametrize(
    ("network", "name"),
    [*((network, "00-old.conf") for network in cni_files.OWN), ("flannel", "87-podman.conflist")],
)
def test_a_new_node_with_a_file_that_pods_would_get_is_refused(network, name):
    error = Fleet("cp1", "w1").finds("w1", cni_files={name: OLD}).refusal(kube_network_plugin=network)
    assert error.startswith(f"w1: It has /etc/cni/net.d/{name}, which pods would get in place of {network}.")


def test_a_new_node_may_have_a_file_that_pods_never_get():
    fleet = Fleet("cp1").finds("cp1", cni_files={"87-podman.conflist": OLD})
    assert not fleet.plan(kube_network_plugin="bridge").warnings
    elsewhere = {"plugins": {"io.containerd.cri.v1.runtime": {"cni": {"conf_dir": "/srv/cni"}}}}
    assert not fleet.plan(containerd_extra_config=elsewhere).warnings
    assert "87-podman.conflist, which pods may get" in fleet.plan(kube_network_plugin="none").warnings


def test_a_live_node_may_have_in_front_only_what_leads_to_our_network():
    for found in (OLD, CniFile()):
        assert "05-x.conf" in running().finds("w1", cni_files={**OURS, "05-x.conf": found}).refusal()
    harmless = {"00-multus.conf": CniFile("multi", "multus-shim"), "02-mesh.conflist": CniFile("cbr0", "flannel")}
    assert running().finds("w1", cni_files={**OURS, **harmless, "87-podman.conflist": OLD}).plan().work == {}


def test_networkd_is_kept_off_the_pod_network_of_nodes_that_run_it():
    outcome = Fleet("cp1", "etcd1", "w1").finds("w1", "etcd1", beside=["systemd-networkd"]).plan()
    assert "ManageForeignRoutes=no" in outcome.text("w1", "networkd.conf.d/90-keelson.conf")
    assert "cni0 veth*" in outcome.text("w1", "05-keelson.network")
    assert [name for name, parts in outcome.plan.parts.items() if parts["host"][-1].name == "networkd"] == ["w1"]


@pytest.mark.parametrize(
    ("own", "at_first", "later"),
    [
        ({}, [], []),
        ({"kubelet_config_extra_args": {"podsPerCore": 5}}, ["download", "node_start"], ["node_roll"]),
        ({"containerd_extra_config": {"oom_score": 5}}, ["containerd_start"], ["containerd_roll"]),
    ],
)
def test_an_operators_configuration_is_tried_before_its_service_starts(own, at_first, later):
    def trials(outcome):
        return [name for name, orders in outcome.steps.items() if orders.get("w1", {}).get("trials")]

    assert trials(Fleet().plan(**own)) == at_first
    assert trials(running().plan(**own)) == later


def test_a_field_that_kube_proxy_would_ignore_is_refused():
    given = {"ipvs": {"schedular": "lc", "strictARP": True}, "masqueradeAll": True, "gone": None}
    said = Fleet("cp1").refusal(kube_proxy_config_extra_args=given)
    assert "kube_proxy_config_extra_args has ipvs.schedular, masqueradeAll, which" in said


def crash(*lines):
    ending = [
        "x.service: Main process exited, code=exited, status=1/FAILURE",
        "x.service: Failed with result 'exit-code'.",
    ]
    return ["Starting x.service - X...", *lines, *ending, "x.service: Scheduled restart job, restart counter is at 1."]


@pytest.mark.parametrize(
    ("cause", "after"),
    [
        ('E0102 03:04:05.678 9 run.go:72] "command failed" err="open /no.crt: no such file or directory"', []),
        ("cannot bind socket", []),
        (f"{'wrapped: ' * 200}permission denied", []),
        ("flag provided but not defined: -x", ["  --flag  Fails with an error if it is invalid."] * 200),
        ("panic: no key", ["main.main()", "\t/src/main.go:1"] * 20),
    ],
)
def test_the_cause_of_a_crash_is_shown_whatever_its_words(cause, after):
    starting = [f"I0102 starting {number}" for number in range(20)]
    journal = ["an error of the old process", "Stopped x.service - X.", *crash(*starting, cause, *after) * 2, *starting]
    said = systemd.gist("x.service", "\n".join(journal))
    assert said.count(cause[-100:]) == 1 and "status=1/FAILURE" in said
    assert "old process" not in said and len(said.splitlines()) < 15
