"""What others have put beside the container runtime and the kernel's settings. The tests follow each other."""

import json

import pytest

from lab import lifecycle
from lab.contents import SOURCE, Selection
from tests.cluster.site import BUSYBOX, Site
from tests.cluster.test_grow_and_shrink import state

pytestmark = pytest.mark.slow
INOTIFY = "cat /proc/sys/fs/inotify/max_user_*"
RELOAD = "/usr/lib/systemd/systemd-sysctl --prefix=/net; cat /proc/sys/net/ipv4/ip_forward"
DROP_IN = "/etc/containerd/conf.d/99-wrapped.toml"
# As NVIDIA's toolkit adds its runtime: in the newest version, and with a program that looks for runc.
RUNTIME = """
version = 4
[plugins."io.containerd.cri.v1.runtime".containerd.runtimes.wrapped]
runtime_type = "io.containerd.runc.v2"
options = {BinaryName = "/usr/local/bin/wrapped", SystemdCgroup = true}
"""
PINNED = 'runtime_path = "/opt/keelson/runc/1.0.0/shim"'
WRAPPER = '#!/bin/sh\ntouch /run/wrapped\nexec runc "$@"\n'


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("site")).boot(Selection(SOURCE), control_planes=1, workers=1)
    try:
        site.put("w1", DROP_IN, RUNTIME)
        site.put("w1", "/usr/local/bin/wrapped", WRAPPER, "755")
        site.put("w1", "/etc/sysctl.d/99-site.conf", "net.ipv4.ip_forward = 0\nnet.ipv4.conf.all.forwarding = 0\n")
        site.put("cp1", "/etc/sysctl.conf", "net/ipv4/ip_forward=0\n")
        for host in ("cp1", "w1"):
            site.install(host, "--no-install-recommends iptables")
        site.before = {host: state(site, host) for host in ("cp1", "w1")}
        site.inotify = site.on("w1", INOTIFY)
        site.first = site.play()
        yield site
    finally:
        lifecycle.down()


def test_forwarding_outlasts_a_reload_and_the_machines_limits_are_left_alone(site):
    assert site.on("w1", RELOAD) == "1"
    assert site.on("w1", INOTIFY) == site.inotify


def test_a_file_that_wins_over_ours_is_named(site):
    said = " ".join(site.first.output.split())
    assert "/etc/sysctl.conf has net.ipv4.ip_forward = 0" in said and "99-site.conf" not in said


def test_a_drop_ins_runtime_runs_a_pod_and_outlasts_a_run(site):
    kind = {"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass"}
    site.apply({**kind, "metadata": {"name": "wrapped"}, "handler": "wrapped"})
    spec = json.dumps({"spec": {"runtimeClassName": "wrapped", "nodeName": "w1"}})
    site.kubectl("run", "wrapped", f"--image={BUSYBOX}", f"--overrides={spec}", "--", "sleep", "1d")
    site.kubectl("wait", "--for=condition=Ready", "pod/wrapped", "--timeout=60s")
    site.on("w1", "test -f /run/wrapped")
    site.on("w1", f"echo '{PINNED}' >>{DROP_IN}")
    rerun = site.play()
    assert not rerun.changed_hosts and "holds containerd to /opt/keelson/runc/1.0.0" in " ".join(rerun.output.split())
    assert "runtimes.wrapped" in site.on("w1", "containerd config dump")


def test_a_reset_leaves_what_others_put_there_and_nothing_of_ours(site):
    site.play("reset", confirm="lab")
    for host, before in site.before.items():
        assert not (differing := state(site, host) ^ before), (host, sorted(differing))
