import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.modules.conftest import CHECKOUT


def test_the_output_is_brief_and_a_long_wait_says_what_it_waits_for(tmp_path):
    signal, playbook = tmp_path / "go-on", tmp_path / "playbook.json"
    tasks = [
        {"name": "Change", "assert": {"that": True, "quiet": True}, "changed_when": True},
        {"name": "Show", "debug": {"msg": "meant to be seen"}},
        {"name": "Wait for the sign", "wait_for": {"path": str(signal), "timeout": 120}},
        {"name": "Break", "fail": {"msg": "the cause"}},
    ]
    local = {"ansible_connection": "local", "ansible_python_interpreter": sys.executable}
    playbook.write_text(json.dumps([{"hosts": "all", "gather_facts": False, "vars": local, "tasks": tasks}]))
    command = [Path(sys.executable).with_name("ansible-playbook"), "-i", "cp1,", playbook]
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    lines = []
    with subprocess.Popen(
        command, cwd=CHECKOUT, env={**os.environ, "ANSIBLE_NOCOLOR": "1"}, text=True, **streams
    ) as run:
        for line in run.stdout:
            lines.append(line.strip())
            if "still running on cp1: Wait for the sign" in line:
                signal.touch()
    output = "\n".join(lines)
    assert run.returncode == 2 and signal.exists(), output
    named = [line for line in lines if line.startswith("TASK")]
    assert named == [f"TASK [{task['name']}]" for task in tasks], output
    assert "meant to be seen" in output and "the cause" in output and "changed=1" in output
    assert "PLAY [" not in output and "changed: [cp1]" not in output


def test_a_task_that_is_long_only_for_its_many_hosts_is_reported_too(tmp_path):
    playbook = tmp_path / "playbook.json"
    tasks = [{"name": "Take turns", "raw": "sleep 1.5", "changed_when": False}]
    playbook.write_text(json.dumps([{"hosts": "all", "gather_facts": False, "connection": "local", "tasks": tasks}]))
    hosts = "".join(f"w{number}," for number in range(12))
    command = [Path(sys.executable).with_name("ansible-playbook"), "--forks=1", "-i", hosts, playbook]
    run = subprocess.run(command, cwd=CHECKOUT, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=True)
    assert "TASK [Take turns]" in run.stdout and "still running on w" in run.stdout, run.stdout


def test_a_step_says_what_it_sees_while_it_waits_and_its_error_is_told_once(tmp_path):
    order = {"url": "https://127.0.0.1:9", "nodes": ["w1"], "dns": {}, "timeout": 20}
    variables = {
        "ansible_python_interpreter": sys.executable,
        "keelson_plan": {"steps": {"verify": dict.fromkeys(("cp1", "cp2"), json.dumps(order))}},
    }
    tasks = [{"name": "Verify", "keelson.k8s._step": {"name": "verify"}}]
    play = {"hosts": "all", "gather_facts": False, "connection": "local", "vars": variables, "tasks": tasks}
    (tmp_path / "playbook.json").write_text(json.dumps([play]))
    command = [Path(sys.executable).with_name("ansible-playbook"), "-i", "cp1,cp2,w1", tmp_path / "playbook.json"]
    run = subprocess.run(command, cwd=CHECKOUT, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    waiting, _, failed = run.stdout.partition("[ERROR]")
    assert "cp2: Waiting up to 20 s for the nodes to be Ready. Last seen: https://127.0.0.1:9" in waiting, run.stdout
    assert failed.count("Waited 20 s") == 1 and "The same on cp" in failed and "keelson.k8s._step" not in failed
    assert run.returncode == 2 and "ERROR" not in run.stderr and not list(Path("/run").glob("keelson-wait-*"))


@pytest.mark.parametrize(("broken", "said"), [("none", "etcd runs on cp1, cp2."), ("cp1", "Not finished on cp1.")])
def test_a_summary_claims_nothing_for_a_host_that_has_failed(tmp_path, broken, said):
    plan = {"summary": ["etcd runs on cp1, cp2."]}
    tasks = [
        {"set_fact": {"keelson_plan": plan}},
        {
            "set_fact": {"keelson_plays": {"conclude": ["cp1", "cp2"]}},
            "delegate_to": "localhost",
            "delegate_facts": True,
        },
        {"fail": {}, "when": f"inventory_hostname == '{broken}'"},
    ]
    plays = [{"hosts": "all", "gather_facts": False, "tasks": tasks}]
    plays.append({"import_playbook": str(CHECKOUT / "playbooks/plays/conclude.yml")})
    (tmp_path / "playbook.json").write_text(json.dumps(plays))
    command = [Path(sys.executable).with_name("ansible-playbook"), "-i", "cp1,cp2", tmp_path / "playbook.json"]
    run = subprocess.run(command, cwd=CHECKOUT, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert re.findall(r"^(?:etcd runs|Not finished) on [^.]*\.", run.stdout, re.M) == [said], run.stdout
