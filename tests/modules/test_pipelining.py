"""An installed collection has no ansible.cfg to turn pipelining on."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.modules.conftest import CHECKOUT


@pytest.mark.parametrize(("variables", "copies"), [({}, 0), ({"ansible_pipelining": False}, 2)])
def test_our_modules_are_pipelined_unless_a_variable_says_otherwise(tmp_path, variables, copies):
    local = {"ansible_connection": "local", "ansible_python_interpreter": sys.executable, **variables}
    tasks = [{"keelson.k8s._status": {}}, {"keelson.k8s._status": {}, "delegate_to": "other"}]
    (tmp_path / "site.json").write_text(
        json.dumps([{"hosts": "all", "gather_facts": False, "vars": local, "tasks": tasks}])
    )
    (tmp_path / "ansible.cfg").write_text(f"[defaults]\ncollections_path = {CHECKOUT}/collections\n")
    command = [Path(sys.executable).with_name("ansible-playbook"), "-i", "cp1,", "-vvv", "site.json"]
    env = {name: value for name, value in os.environ.items() if not name.startswith("ANSIBLE_")}
    done = subprocess.run(command, cwd=tmp_path, env=env, input="", capture_output=True, text=True, check=True)
    assert done.stdout.count("> PUT ") == copies
