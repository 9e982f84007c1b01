"""The lab itself: its guards, its power switches, and that it leaves nothing behind."""

import hashlib
import json
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import pytest
import yaml

from lab import container, delay, layout, lifecycle, network

pytestmark = pytest.mark.usefixtures("small_lab")


def lab(*words: str, status: int = 0) -> str:
    done = subprocess.run(
        [sys.executable, "-m", "lab", *words],
        cwd=Path(__file__).parents[2],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=1800,
    )
    assert done.returncode == status, done.stdout + done.stderr
    return (done.stderr if status else done.stdout).strip()


def on(host: str, line: str) -> str:
    return lab("ssh", host, "--", line)


def fetch(url: str, status: int = 0) -> str:
    return lab(
        "run", "--", "curl", "-fsS", "-H", "Accept: application/vnd.oci.image.manifest.v1+json", url, status=status
    )


@pytest.fixture(scope="module")
def small_lab() -> Iterator[None]:
    lifecycle.down()
    lab("up", "--control-planes", "1", "--workers", "1")
    yield
    lifecycle.down()


def test_a_second_up_is_refused_and_harms_nothing() -> None:
    assert "up already" in lab("up", status=1)
    assert on("cp1", "hostname") == "cp1"


def test_commands_pass_on_their_exit_status() -> None:
    lab("run", "--", "sh", "-c", "exit 7", status=7)
    lab("ssh", "w1", "--", "true && exit 9", status=9)
    assert "It has cp1, w1" in lab("stop", "w2", status=1)


def test_hosts_cannot_set_the_machines_kernel() -> None:
    def mount(path: str) -> tuple[str, str]:
        kind, options = on("w1", f"findmnt --noheadings --output FSTYPE,OPTIONS --target {path}").split()[-2:]
        return kind, options.split(",")[0]

    assert mount("/proc/sys/kernel/pid_max") == ("proc", "ro")
    assert mount("/proc/sys/net/ipv4/ip_forward") == ("proc", "rw")
    assert mount("/sys/kernel") == ("sysfs", "ro")
    assert {mount(f"/proc/sys/{key}") for key in container.PRIVATE_SYSCTLS} == {("tmpfs", "rw")}
    capabilities = int(on("w1", "grep CapBnd /proc/1/status").split()[1], 16)
    module, boot, time = 16, 22, 25
    assert [bit for bit in (module, boot, time) if capabilities >> bit & 1] == []
    assert on("w1", "readlink /dev/kmsg /etc/systemd/system/systemd-udevd.service").split() == ["null", "/dev/null"]


def test_the_network_has_no_way_out() -> None:
    assert [route["dst"] for route in json.loads(lab("run", "--", "ip", "-json", "route"))] == ["10.77.0.0/24"]
    links = json.loads(lab("run", "--", "ip", "-json", "link", "show", "up"))
    assert {link["ifname"] for link in links if link} == {"lo", "br0", "to-cp1", "to-w1"}


def test_a_link_can_be_slowed_and_still_carries_large_transfers() -> None:
    with delay.on_links(["w1"], 50):
        fastest = on("w1", f"ping -c 3 -i 0.2 {layout.WORKSTATION}").rpartition("= ")[2].partition("/")[0]
        assert float(fastest) >= 50 and len(on("w1", "head -c 300000 /dev/zero | base64 -w0")) == 400000
    assert on("w1", "hostname") == "w1"


def test_a_link_can_lose_frames() -> None:
    with delay.on_links(["w1"], 2, loss=0.1):
        answers = on("w1", f"ping -c 200 -i 0.02 -W 2 {layout.WORKSTATION}").count("bytes from")
    assert 20 < answers < 195


def test_the_mirror_serves_what_the_inventory_names() -> None:
    settings = yaml.safe_load((layout.INVENTORY / "group_vars/all/lab.yml").read_text())
    url, digest = next((url, digest) for url, digest in settings["download_checksums"].items() if "cni-plugins" in url)
    mirrored = url.replace("https:/", settings["download_mirror"])
    assert on("w1", f"curl -fsS {mirrored} | sha256sum").split()[0] == digest
    assert fetch(f"{mirrored}.sha256").split() == [digest, url.rpartition("/")[2]]

    config = json.loads(fetch(f"{settings['registry_mirror']}/v2/pause/manifests/3.10.1"))["config"]["digest"]
    blob = fetch(f"{settings['registry_mirror']}/v2/pause/blobs/{config}")
    assert f"sha256:{hashlib.sha256(blob.encode()).hexdigest()}" == config


def test_the_mirror_can_be_switched_off_and_given_files() -> None:
    (layout.EXTRA_FILES / "note").write_text("hello")
    lab("mirror", "stop")
    for url in (f"{layout.MIRROR_URL}/note", f"{layout.REGISTRY_URL}/v2/"):
        fetch(url, status=7)
    lab("mirror", "start")
    assert fetch(f"{layout.MIRROR_URL}/note") == "hello"


def test_a_power_cut_keeps_the_disk_and_a_wipe_does_not() -> None:
    ping = ("run", "--", "ansible", "w1", "--become", "-m", "ping")
    on("w1", "apt-get update && apt-get install --yes jq && touch /var/lib/kubelet/kept /run/lost")
    on("w1", "ip route add blackhole 10.77.1.0/24")
    lab(*ping)  # leaves a shared connection, which must not outlive the host
    lab("stop", "w1")
    lab("ssh", "w1", "--", "true", status=255)

    lab("start", "w1")
    lab(*ping)
    left = "ls /usr/bin/jq /var/lib/kubelet/kept /run/lost; ip route show type blackhole"
    assert on("w1", left).split() == ["/usr/bin/jq", "/var/lib/kubelet/kept"]

    lab("wipe", "w1")
    lab(*ping)
    assert on("w1", left) == ""


def test_a_power_cut_ends_a_frozen_process() -> None:
    on("w1", "systemd-run --unit=cold sleep 1000")
    cold = "/sys/fs/cgroup/freezer/cold"
    v1 = f"mkdir {cold} && pgrep -xf '/usr/bin/sleep 1000' >{cold}/cgroup.procs && echo FROZEN >{cold}/freezer.state"
    on("w1", f"if test -d /sys/fs/cgroup/freezer; then {v1}; else systemctl freeze cold; fi")
    lab("stop", "w1")
    lab("start", "w1")
    assert on("w1", "pgrep -cxf '/usr/bin/sleep 1000'; true") == "0"


def test_down_leaves_nothing() -> None:
    def traces() -> dict[str, list[object]]:
        commands = subprocess.check_output(["ps", "-eww", "-o", "args"], text=True).splitlines()
        cgroups = subprocess.run(["find", "/sys/fs/cgroup", "-name", "keelson-lab-*", "-prune"], capture_output=True)
        return {
            "state": [*layout.STATE.parent.glob(layout.STATE.name)],
            "mounts": [line for line in Path("/proc/mounts").read_text().splitlines() if str(layout.STATE) in line],
            "namespaces": [*network.NAMESPACES.glob(f"{network.NAMESPACE}*")],
            "cgroups": [*cgroups.stdout.splitlines()],
            "processes": [command for command in commands if f"{layout.STATE}/" in command],
        }

    assert all(traces().values())
    lab("down")
    assert {kind: found for kind, found in traces().items() if found} == {}
    assert "not up" in lab("run", "--", "true", status=1)
    lab("down")
