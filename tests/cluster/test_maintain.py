"""Patching and rebooting every host of a cluster that is in use."""

import contextlib
import threading

import pytest

from lab import hosts
from tests.cluster.traffic import Traffic

TASKS = """\
- name: Note what the tasks find
  ansible.builtin.shell: kubectl get node {{ inventory_hostname }} --no-headers >> /root/turns
  delegate_to: cp3
- name: Patch
  ansible.builtin.file: {path: /run/reboot-required, state: touch}
  when: inventory_hostname in ('cp1', 'w2')
"""
CHECK = "- ansible.builtin.command: test ! -e /root/broken\n"
BOOT_ID = "cat /proc/sys/kernel/random/boot_id"


@contextlib.contextmanager
def firmware(*names):
    """A lab host that reboots only halts. This switches it on again."""
    done = threading.Event()

    def watch():
        while not done.wait(1):
            hosts.start(*(name for name in names if not hosts.is_on(name)))

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield
    finally:
        done.set()
        watcher.join()


@pytest.mark.slow
def test_hosts_are_drained_patched_rebooted_and_checked_in_turn(cluster):
    site, names = cluster, ("cp1", "cp2", "w2")
    (site.directory / "patch.yml").write_text(TASKS)
    (site.directory / "check.yml").write_text(CHECK)
    site.set(kube_maintenance_tasks="patch.yml", kube_maintenance_check="check.yml")
    boots = {name: site.on(name, BOOT_ID) for name in names}
    site.on("cp2", "touch /root/broken")

    def cordoned():
        return [node["metadata"]["name"] for node in site.get("nodes")["items"] if node["spec"].get("unschedulable")]

    with Traffic(site, through="w1") as traffic, firmware(*names):
        site.play("maintain", "--limit=cp1,cp2,w2", status=2)
        assert cordoned() == ["cp2"]
        site.on("cp2", "rm /root/broken")
        site.play("maintain", node="w2,CP2")
    print(traffic.counts)
    traffic.assert_unharmed()
    turns = [line.split()[:2] for line in site.on("cp3", "cat /root/turns; rm /root/turns").splitlines()]
    assert turns == [[name, "Ready,SchedulingDisabled"] for name in ("cp1", "cp2", "cp2", "w2")]
    assert {name for name in names if site.on(name, BOOT_ID) != boots[name]} == {"cp1", "w2"}
    assert not cordoned() and len(site.ready_nodes()) == 5
    rerun = site.play()
    assert not rerun.changed_hosts and "Last run: keelson.k8s.maintain, by " in rerun.output
