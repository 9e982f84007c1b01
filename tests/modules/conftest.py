import json
import os
import subprocess
import sys
import uuid
from pathlib import Path

import pytest

from ansible_collections.keelson.k8s.plugins.module_utils import layout
from ansible_collections.keelson.k8s.plugins.module_utils.kube.api import Api
from ansible_collections.keelson.k8s.plugins.module_utils.pki import certificate
from tests.modules.apiserver import running

CHECKOUT = Path(__file__).parents[2]


def serve(tmp_path_factory):
    directory = tmp_path_factory.mktemp("apiserver")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("KUBECACHEDIR", str(directory / "cache"))
        with running(directory) as server:
            yield server


@pytest.fixture(scope="session")
def apiserver(tmp_path_factory):
    """One cluster without nodes for all tests: use names of your own, and remove webhooks that you add."""
    yield from serve(tmp_path_factory)


@pytest.fixture
def kubectl(apiserver):
    return apiserver.kubectl


@pytest.fixture
def name():
    """One that no other test uses."""
    return f"t{uuid.uuid4().hex[:8]}"


@pytest.fixture
def api(apiserver, tmp_path, monkeypatch):
    admin = {"organizations": ["system:masters"], "usages": ["client"], "ca_path": apiserver.ca_path}
    certificate.ensure(certificate.Request("leaf", tmp_path / "admin.crt", "admin", **admin))
    monkeypatch.setattr(layout, "CA", str(apiserver.ca_path))
    monkeypatch.setattr(layout, "SUPER_ADMIN", str(tmp_path / "admin"))
    config = json.loads(apiserver.kubectl.run("config", "view", "--output=json"))
    return Api(config["clusters"][0]["cluster"]["server"])


@pytest.fixture
def play(tmp_path):
    """Run tasks on this machine with ansible-playbook --diff -vvv, and return what it printed."""

    def run(tasks, *options):
        playbook = tmp_path / "playbook.json"
        local = {"ansible_connection": "local", "ansible_python_interpreter": sys.executable}
        playbook.write_text(json.dumps([{"hosts": "all", "gather_facts": False, "vars": local, "tasks": tasks}]))
        program = Path(sys.executable).with_name("ansible-playbook")
        done = subprocess.run(
            [program, "-i", "localhost,", "--diff", "-vvv", *options, playbook],
            env={**os.environ, "ANSIBLE_COLLECTIONS_PATH": str(CHECKOUT / "collections"), "ANSIBLE_PIPELINING": "1"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        assert done.returncode == 0, done.stdout[-4000:]
        return done.stdout

    return run
