"""A cloud image of Debian for QEMU: its own kernel, GRUB and cloud-init."""

import shlex
from pathlib import Path

from lab import cache, debian, disk
from lab.layout import MIRROR_URL
from lab.shell import remove, run

PACKAGES = (
    *disk.INSTALLED,
    *("linux-image-cloud-amd64", "udev", "cloud-init", "netplan.io", "systemd-resolved", "grub-common", "grub-pc-bin"),
    *("apparmor", "ethtool"),
)
FILES = {
    "etc/fstab": "/dev/vda1 / ext4 defaults 0 0",
    "etc/apt/sources.list": f"deb [trusted=yes] {MIRROR_URL}/apt ./",
    "boot/early.cfg": "linux /vmlinuz root=/dev/vda1 rw console=ttyS0\ninitrd /initrd.img\nboot",
}
STEPS = (
    *(f'echo {shlex.quote(text)} >"$1"/{path}' for path, text in FILES.items()),
    'chroot "$1" grub-mkimage --format=i386-pc --prefix="(hd0,msdos1)/boot" --config=/boot/early.cfg '
    "--output=/boot/core.img biosdisk part_msdos ext2 linux",
    'rm "$1"/etc/ssh/ssh_host_*',
)
GIGABYTES = 8
SECTOR, FIRST_SECTOR = 512, 2048
BOOT_CODE = 440


def path() -> Path:
    return cache.entry("guest", (debian.STABLE, PACKAGES, STEPS), _build) / "disk.raw"


def _build(target: Path) -> None:
    """Without a loop device or a mount of the image."""
    root, image = target / "root", target / "disk.raw"
    hooks = (f"--customize-hook={step}" for step in STEPS)
    run(*debian.MMDEBSTRAP, "--variant=apt", f"--include={','.join(PACKAGES)}", *hooks, debian.STABLE, root)
    run("truncate", f"--size={GIGABYTES + 1}G", image)
    run("sh", "-c", f'echo {FIRST_SECTOR},{GIGABYTES}G | sfdisk "$1"', "sh", image)
    run("mke2fs", "-q", "-t", "ext4", "-d", root, "-E", f"offset={FIRST_SECTOR * SECTOR}", image, f"{GIGABYTES}G")
    with image.open("r+b") as stream:
        stream.write((root / "usr/lib/grub/i386-pc/boot.img").read_bytes()[:BOOT_CODE])
        stream.seek(SECTOR)
        stream.write((root / "boot/core.img").read_bytes())
    remove(root)
