"""Which Python runs our modules, on a host that has a newer one than the distribution's."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.modules.conftest import CHECKOUT

# Stands in front of the system's Python, with what a missing or an old one would say.
SHELL = '#!/bin/sh\ncase "$2" in /usr/bin/python3*) {};; esac\nexec /bin/sh "$@"\n'
TOO_OLD = "echo 'SyntaxError: future feature annotations is not defined' >&2; exit 1"


def calls(directory, system_python=":", **variables):
    """The interpreter of each call, and whether Ansible searched for one."""
    (directory / "python3.13").symlink_to(Path(sys.executable).resolve())
    (directory / "shell").write_text(SHELL.format(system_python))
    (directory / "shell").chmod(0o755)
    tasks = [{"keelson.k8s._status": {}}, {"keelson.k8s._status": {}, "delegate_to": "other"}]
    local = {"ansible_connection": "local", "ansible_shell_executable": str(directory / "shell"), **variables}
    (directory / "site.json").write_text(
        json.dumps([{"hosts": "all", "gather_facts": False, "vars": local, "tasks": tasks}])
    )
    env = {"ANSIBLE_COLLECTIONS_PATH": str(CHECKOUT / "collections"), "PATH": f"{directory}:{os.environ['PATH']}"}
    command = [Path(sys.executable).with_name("ansible-playbook"), "-i", "cp1,", "-vvv", "site.json"]
    done = subprocess.run(command, cwd=directory, env={**os.environ, **env}, input="", capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-3000:]
    executed = [line.partition(" -c '")[2].split()[0] for line in done.stdout.splitlines() if "> EXEC " in line]
    return [word.replace(str(directory), "").replace("echo", "search") for word in executed]


def test_the_distributions_python_is_taken_without_a_search(tmp_path):
    assert calls(tmp_path) == ["/usr/bin/python3"] * 2


@pytest.mark.slow
def test_an_interpreter_that_is_set_is_taken(tmp_path):
    assert calls(tmp_path, ansible_python_interpreter=str(tmp_path / "python3.13")) == ["/python3.13"] * 2


@pytest.mark.slow
@pytest.mark.parametrize("system_python", ["exit 127", TOO_OLD])
def test_ansible_searches_where_the_distributions_is_missing_or_too_old(tmp_path, system_python):
    assert calls(tmp_path, system_python) == ["/usr/bin/python3", "search", "/python3.13"] * 2
