"""Two runs at once, runs that die, and the history. A PID namespace of its own makes a run another controller's."""

import json
import os
import re
import signal
from contextlib import contextmanager

import pytest

from tests.cluster.site import CHECKOUT, IN_FULL, eventually

SERVERS = ("cp1", "cp2", "cp3")
LOCK = "/run/keelson/hold.json"
ELSEWHERE = ("unshare", "--pid", "--fork", "--kill-child", "--mount-proc")
PREFLIGHT = ("--limit=cp1", "--tags=preflight")
# It holds the cluster until the file `go` is there. Then it renews the lock, and would go on.
LINGERING = """
- hosts: cp1
  gather_facts: false
  tasks:
    - import_tasks: {CHECKOUT}/playbooks/tasks/observe.yml
      vars: {keelson_servers_only: true}
    - {name: Linger, wait_for: {path: "{{ playbook_dir }}/go"}, delegate_to: localhost, become: false}
    - import_tasks: {CHECKOUT}/playbooks/tasks/lock/renew.yml
    - {name: Go on, debug: {msg: Went on}}
"""


@contextmanager
def lingering(site, *options, prefix=()):
    (site.directory / "linger.yml").write_text(LINGERING.replace("{CHECKOUT}", str(CHECKOUT)))
    log = site.directory / "linger.log"
    words = (*prefix, "ansible-playbook", "linger.yml", *options)
    with log.open("w") as stream, site.start(*words, env=IN_FULL, stdout=stream) as process:
        try:
            eventually("the run to hold the cluster", lambda: "ok: [cp1 -> cp3" in log.read_text(), 60)
            yield process
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)


def holders(site):
    found = {host: site.on(host, f"cat {LOCK} 2>/dev/null || true") for host in SERVERS}
    return {host: json.loads(text)["run"]["id"] for host, text in found.items() if text}


def history(site, host):
    return json.loads(site.on(host, "cat /var/lib/keelson/history.json"))["runs"]


@pytest.mark.slow
def test_runs_take_turns_and_a_dead_one_is_no_obstacle(cluster):
    site = cluster
    with lingering(site):
        first = holders(site)["cp1"]
        assert holders(site) == dict.fromkeys(SERVERS, first)
        # As if the second run had been the quicker on one server.
        site.on("cp2", f"rm {LOCK} /var/lib/keelson/hold.json")
        error = site.refused("cluster", *PREFLIGHT)
        assert re.search(r"cp1, cp3: The cluster is locked by \S+@\S+ with linger.yml, since .* expires at", error)
        assert f"-e kube_hold_take_over={first}" in error
        assert holders(site) == {"cp1": first, "cp3": first}
        assert "A run has locked the cluster" in site.play("cluster", "--check", *PREFLIGHT).output

    run = site.play("cluster", *PREFLIGHT)
    assert re.search(r"Last run: linger.yml, by .* not finished", run.output) and not run.changed_hosts
    assert not holders(site)
    killed, finished = history(site, "cp2")[-2:]
    assert (killed["id"], killed["finished"]) == (first, False)
    assert (finished["playbook"], finished["limit"], finished["tags"]) == ("keelson.k8s.cluster", "cp1", "preflight")
    assert finished["finished"] and finished["started"] <= finished["ended"]

    with lingering(site, prefix=ELSEWHERE):
        foreign = holders(site)["cp1"]
    assert foreign in site.refused("cluster", *PREFLIGHT)

    # The override gets it the lock, which then expires under it.
    with lingering(site, "-e", f"kube_hold_take_over={foreign} kube_hold_timeout=5s", prefix=ELSEWHERE) as slow:
        assert len(set(holders(site).values()) - {foreign}) == 1
        expires = json.loads(site.on("cp3", f"cat {LOCK}"))["expires"]
        eventually("the lock to expire", lambda: int(site.on("cp3", "date +%s")) >= expires)
        site.play("cluster", *PREFLIGHT)
        (site.directory / "go").touch()
        assert slow.wait(60)
    output = (site.directory / "linger.log").read_text()
    assert "This run has lost its lock" in output and "Went on" not in output
    assert not holders(site)
