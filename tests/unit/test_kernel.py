"""Kernel parameters, against a directory that stands for /proc/sys."""

import os
import subprocess

import pytest

from ansible_collections.keelson.k8s.plugins.module_utils import layout
from ansible_collections.keelson.k8s.plugins.module_utils.host import kernel, unit_files
from ansible_collections.keelson.k8s.plugins.module_utils.host.changes import Changes
from ansible_collections.keelson.k8s.plugins.module_utils.host.part import Part
from ansible_collections.keelson.k8s.plugins.module_utils.host.placement import Placement
from tests.unit.fleet import Fleet

INSTANCES, WATCHES = (f"fs.inotify.max_user_{name}" for name in ("instances", "watches"))


@pytest.fixture
def limits(tmp_path, monkeypatch):
    monkeypatch.setattr(kernel, "PARAMETERS", str(tmp_path))
    monkeypatch.setattr(layout, "SYSCTL_RECORD", str(tmp_path / "sysctls.json"))
    monkeypatch.setattr(layout, "PART_RECORDS", str(tmp_path / "parts"))
    (tmp_path / "fs/inotify").mkdir(parents=True)
    paths = [tmp_path / key.replace(".", "/") for key in (INSTANCES, WATCHES)]
    for path, value in zip(paths, (128, 2000000), strict=True):
        path.write_text(f"{value}\n")
    return lambda: [int(path.read_text()) for path in paths]


def minimums(host="cp1", **settings):
    return Fleet("cp1", "etcd1").plan(**settings).part(host, "host").facts.get(kernel.MINIMUMS, {})


def test_inotify_limits_follow_the_pods_of_a_node_unless_they_are_given():
    assert minimums() == minimums(kubelet_max_pods=5) == {INSTANCES: 7040, WATCHES: 450560}
    assert minimums(kubelet_max_pods=250) == minimums(kubelet_config_extra_args={"maxPods": 250}) != minimums()
    assert list(minimums(host_sysctls={INSTANCES: 512})) == [WATCHES]
    assert not minimums("etcd1")


def test_a_run_raises_a_limit_lowers_none_and_a_reset_can_undo_it(limits):
    part, first, second = Part("host", facts={kernel.MINIMUMS: minimums()}), Changes(False), Changes(False)
    Placement(part).carry_out(first)
    Placement(part).carry_out(second)
    assert (limits(), first.done, second.done) == ([7040, 2000000], [f"raise {INSTANCES}"], [])
    assert kernel.original_sysctls() == {INSTANCES: "128"}


def test_a_boot_raises_a_limit_and_lowers_none(limits, tmp_path):
    outcome = Fleet("cp1").plan()
    started = unit_files.commands(outcome.text("cp1", "keelson-host.service"))
    for argv in (argv for argv in started if argv[0] == "/bin/sh"):
        assert argv[-2].startswith(f"{tmp_path}/")
        subprocess.run(argv, check=True)
    assert limits() == [7040, 2000000]
    assert "inotify" not in outcome.text("cp1", os.path.basename(kernel.SYSCTL_FILE))


def test_only_what_a_reload_reads_after_our_file_is_reported(tmp_path, monkeypatch):
    monkeypatch.setattr(kernel, "SYSCTL_DIRECTORIES", (str(tmp_path / "etc"), str(tmp_path / "lib")))
    monkeypatch.setattr(kernel, "SYSCTL_CONF", str(tmp_path / "sysctl.conf"))
    texts = {
        "etc/99-earlier.conf": "a.b = 1",
        "etc/zzz-masked.conf": "",
        "lib/zzz-masked.conf": "a.b = 2",
        "lib/zzz-later.conf": "# a.c = 1\n; a.d = 1\n -a.b=3\r\na.range = 1 \t 2",
        "sysctl.conf": "net/ipv4/conf/eth0.7/forwarding = 0",
    }
    for name, text in texts.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    assert kernel.late_sysctls() == {
        f"{tmp_path}/lib/zzz-later.conf": {"a.b": "3", "a.range": "1 2"},
        f"{tmp_path}/sysctl.conf": {"net.ipv4.conf.eth0/7.forwarding": "0"},
    }


def test_a_later_file_is_named_for_what_it_would_undo():
    late = {
        "/etc/sysctl.conf": {"net.ipv4.conf.all.forwarding": "0", "net.ipv4.ip_forward": "1", "vm.swappiness": "1"},
        "/etc/sysctl.d/zzz.conf": {"net.ipv4.ip_local_port_range": "1024 65000"},
    }
    fleet = Fleet("cp1", "etcd1").finds("cp1", "etcd1", late_sysctls=late)
    (said,) = fleet.plan(host_sysctls={"net.ipv4.ip_local_port_range": "1024  65000"}).plan.problems.warnings
    assert "/etc/sysctl.conf has net.ipv4.conf.all.forwarding = 0, so" in said and "etcd1" not in said
