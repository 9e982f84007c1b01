"""The inventory plugin, through ansible-inventory, against a real API server."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from ansible_collections.keelson.k8s.plugins.inventory.nodes import PAGE
from tests.modules.conftest import CHECKOUT, serve

NODES = "/api/v1/nodes"
TEMPLATE = "{{ 6 * 7 }}"


@pytest.fixture(scope="module")
def apiserver(tmp_path_factory):
    """In the shared one, every DaemonSet would get a pod for each of these Nodes."""
    yield from serve(tmp_path_factory)


@pytest.fixture
def add(api):
    def node(name, labels=(), **fields):
        api.call("POST", NODES, {"metadata": {"name": name, "labels": {"listed": "yes", **dict(labels)}}, **fields})

    yield node
    api.call("DELETE", f"{NODES}?labelSelector=listed")


@pytest.fixture
def run(apiserver, tmp_path):
    def ansible(*words, **options):
        source = tmp_path / "live.nodes.yml"
        usual = {"plugin": "keelson.k8s.nodes", "kubeconfig": str(apiserver.kubeconfig), "label_selector": "listed"}
        source.write_text(json.dumps({**usual, **options}))
        program, *arguments = words or ("ansible-inventory", "--list")
        env = {"ANSIBLE_COLLECTIONS_PATH": str(CHECKOUT / "collections"), "ANSIBLE_INVENTORY_UNPARSED_FAILED": "1"}
        command = [Path(sys.executable).with_name(program), "--inventory", source, *arguments]
        return subprocess.run(command, env={**os.environ, **env}, input="", capture_output=True, text=True)

    return ansible


def groups(done):
    assert done.returncode == 0 and "[WARNING]" not in done.stderr, done.stderr
    return {name: group["hosts"] for name, group in json.loads(done.stdout).items() if "hosts" in group}


def test_nodes_are_grouped_by_role_label_and_expression(add, run):
    status = {
        "addresses": [{"type": "Hostname", "address": "cp"}, {"type": "InternalIP", "address": "192.0.2.11"}],
        "conditions": [{"type": "Ready", "status": "True"}],
        "nodeInfo": {"kubeletVersion": TEMPLATE},
    }
    add("cp.example.com", {"node-role.kubernetes.io/control-plane": ""}, status=status)
    add("gpu", {"node-role.kubernetes.io/gpu": "", "example.com/rack": "a-7"}, spec={"unschedulable": True})

    assert groups(run(groups={"out": "keelson_node.unschedulable and not keelson_node.ready"})) == {
        "role_control_plane": ["cp.example.com"],
        "label_node_role_kubernetes_io_control_plane": ["cp.example.com"],
        "label_listed_yes": ["cp.example.com", "gpu"],
        "role_gpu": ["gpu"],
        "role_worker": ["gpu"],
        "label_node_role_kubernetes_io_gpu": ["gpu"],
        "label_example_com_rack_a_7": ["gpu"],
        "out": ["gpu"],
    }
    # A node writes its own status, so that must never run as a template on the controller.
    said = "msg='{{ ansible_host }} {{ keelson_node.ready }} {{ keelson_node.kubelet_version }}'"
    assert f"192.0.2.11 True {TEMPLATE}" in run("ansible", "role_control_plane", "-m", "debug", "-a", said).stdout


def test_every_page_is_read(add, run):
    names = [f"many-{number:04}" for number in range(PAGE + 1)]
    for name in names:
        add(name)
    assert groups(run())["role_worker"] == names


def test_each_failure_names_its_cause(apiserver, run, tmp_path):
    broken, silent = tmp_path / "broken.conf", tmp_path / "silent.conf"
    broken.write_text("users: [precious: key")
    with socket.create_server(("127.0.0.1", 0)) as mute:
        config = json.loads(apiserver.kubeconfig.read_text())
        config["clusters"][0]["cluster"]["server"] = f"https://127.0.0.1:{mute.getsockname()[1]}"
        silent.write_text(json.dumps(config))
        for words, options in {
            "Cannot use the kubeconfig /absent": {"kubeconfig": "/absent"},
            "It is not YAML": {"kubeconfig": str(broken)},
            "name other": {"context": "other"},
            "unable to parse requirement": {"label_selector": "a in"},
            "timed out": {"kubeconfig": str(silent), "timeout": 1},
        }.items():
            done = run(**options)
            assert done.returncode and words in " ".join(done.stderr.split()), done.stderr
            assert "precious" not in done.stderr
