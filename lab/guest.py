"""One host as a QEMU guest with a kernel of its own, from any cloud image that has cloud-init."""

import json
import shutil
from pathlib import Path
from typing import Any

from lab import guest_image, hosts, network, ssh
from lab.layout import LOGS, STATE, USER, WORKSTATION, address
from lab.shell import run, wait_for

HOME = STATE / "guest"
QEMU = "qemu-system-x86_64"
TAP = "keelson-guest"
MAC, MAC_OUTSIDE = "02:00:00:00:01:01", "02:00:00:00:01:02"
BOOT_SECONDS = 900
# Emulation copies memory a byte at a time with the one, and walks a fifth level of page tables with the other.
EMULATED_CPU = "max,erms=off,la57=off"


def take_place_of(host: str, image: Path | None = None, accelerator: str = "tcg") -> None:
    """The image is not changed. One of your own gets a second interface, with a way out to its package sources."""
    base = image.resolve(strict=True) if image else guest_image.path()
    hosts.destroy(host)
    (HOME / "seed").mkdir(parents=True)
    for name, content in _seed(host, bool(image)).items():
        (HOME / "seed" / name).write_text(f"#cloud-config\n{json.dumps(content, indent=1)}\n")
    form = json.loads(run("qemu-img", "info", "--output=json", base))["format"]
    run("qemu-img", "create", "-f", "qcow2", "-b", base, "-F", form, HOME / "disk.qcow2", "20G")
    cpu = EMULATED_CPU if accelerator == "tcg" else "max"
    run(
        *(QEMU, "-accel", accelerator, "-cpu", cpu, "-smp", "2", "-m", "4096", "-display", "none", "-daemonize"),
        *("-pidfile", HOME / "pid", "-serial", f"file:{LOGS / f'{host}.log'}", "-device", "virtio-rng-pci"),
        *("-drive", f"file={HOME / 'disk.qcow2'},if=virtio,cache=unsafe"),
        *("-drive", f"file=fat:{HOME / 'seed'},file.label=cidata,format=raw,if=virtio,readonly=on"),
        *("-nic", f"tap,ifname={TAP},script=no,downscript=no,model=virtio-net-pci,mac={MAC}"),
        *(("-nic", f"user,model=virtio-net-pci,mac={MAC_OUTSIDE}") if image else ()),
    )
    run("ip", "link", "set", TAP, "netns", network.NAMESPACE)
    run("ip", "-n", network.NAMESPACE, "link", "set", TAP, "up", "master", "br0")
    wait_for(f"{host} to boot", BOOT_SECONDS, *ssh.command(host, "test -f /var/lib/cloud/instance/boot-finished"))


def stop() -> None:
    if (HOME / "pid").exists():
        own = ("--pidfile", HOME / "pid", "--exec", str(shutil.which(QEMU)))
        run("start-stop-daemon", "--oknodo", *own, "--stop", "--retry", "KILL/30")


def _seed(host: str, has_way_out: bool) -> dict[str, dict[str, Any]]:
    keys = {name: (ssh.DIRECTORY / name).read_text() for name in ("host", "host.pub", "user.pub")}
    user = {"name": USER, "shell": "/bin/bash", "sudo": "ALL=(ALL) NOPASSWD: ALL"}
    gateway = {"routes": [{"to": "0.0.0.0/0", "via": WORKSTATION}], "nameservers": {"addresses": [WORKSTATION]}}
    inside = {"match": {"macaddress": MAC}, "addresses": [f"{address(host)}/24"], **({} if has_way_out else gateway)}
    outside = {"outside": {"match": {"macaddress": MAC_OUTSIDE}, "dhcp4": True}} if has_way_out else {}
    return {
        "meta-data": {"instance-id": host, "local-hostname": host},
        "network-config": {"version": 2, "ethernets": {"inside": inside, **outside}},
        "user-data": {
            "users": [{**user, "ssh_authorized_keys": [keys["user.pub"]]}],
            "ssh_keys": {"ed25519_private": keys["host"], "ed25519_public": keys["host.pub"]},
            "swap": {"filename": "/swap.img", "size": 256 << 20},
            "apt": {"preserve_sources_list": True},
            "manage_etc_hosts": True,
        },
    }
