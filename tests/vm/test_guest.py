"""What the lab's shared kernel cannot show: cgroup v2, modules, swap and a true reboot. `make test-vm` runs it."""

import os
from pathlib import Path

import pytest

from lab import guest, layout, lifecycle, ssh
from lab.contents import KUBERNETES_FROM_SOURCE, SOURCE, Selection
from tests.cluster.site import Site, eventually

BOOT_ID = "cat /proc/sys/kernel/random/boot_id"
SWAP = "swapon --show --noheadings"


@pytest.fixture
def site(tmp_path):
    image = os.environ.get("IMAGE")
    try:
        site = Site(tmp_path, patience=3600).boot(Selection(SOURCE), control_planes=1, workers=0)
        guest.take_place_of("cp1", Path(image) if image else None, os.environ.get("ACCEL") or "tcg")
        yield site
    finally:
        if not os.environ.get("KEELSON_KEEP_LAB"):
            lifecycle.down()


def test_a_host_with_its_own_kernel_is_prepared_and_returns_from_a_reboot_by_itself(site):
    # Without what the lab's hosts need for sharing a kernel.
    own_kernel = {"containerd_extra_config": {}, "kube_proxy_config_extra_args": {}, "kubelet_config_extra_args": {}}
    # An emulated API server can be too slow to renew a lease, and a component that loses its lease exits.
    unelected = {f"kube_{name}_extra_args": {"leader-elect": False} for name in ("controller", "scheduler")}
    site.set(**own_kernel, **unelected, ip=layout.address("cp1"), host_swap="refuse", kube_wait_timeout="15m")
    assert site.on("cp1", "stat --file-system --format=%T /sys/fs/cgroup") == "cgroup2fs"
    assert site.on("cp1", SWAP) and site.on("cp1", "ls /proc/sys/net/bridge", status=2) == ""
    assert "Swap is on" in site.refused()

    site.play(host_swap="disable")
    assert site.get("node", "cp1")["status"]["nodeInfo"]["kubeletVersion"] == f"v{KUBERNETES_FROM_SOURCE}"
    site.web_pod("web", "cp1")
    site.kubectl("expose", "pod", "web", "--port=8080")
    assert site.fetch_from("web", "http://web.default.svc.cluster.local:8080") == "web"

    booted = site.on("cp1", BOOT_ID)
    site.on("cp1", "systemctl reboot", status=None)

    def has_rebooted():
        ssh.disconnect("cp1")
        return site.on("cp1", BOOT_ID) != booted

    def answers():
        return site.kubectl("exec", "web", "--", "wget", "-qT5", "-O-", "http://web.default.svc.cluster.local:8080")

    eventually("the reboot", has_rebooted, 900)
    assert eventually("the pod to answer through its Service", answers, 900) == "web"
    assert not site.on("cp1", SWAP) and site.on("cp1", "cat /proc/sys/net/bridge/bridge-nf-call-iptables") == "1"
    assert not site.play(host_swap="disable").changed_hosts
