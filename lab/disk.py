"""A blank host's disk, and the apt repository that goes with it."""

import functools
import shlex
from pathlib import Path

from lab import cache, debian
from lab.layout import USER
from lab.shell import remove, run

INSTALLED = (
    *("systemd", "systemd-sysv", "dbus", "openssh-server", "sudo", "python3", "python3-apt"),
    *("ca-certificates", "curl", "iproute2", "iputils-ping", "kmod", "netbase", "procps"),
)
INSTALLABLE = (
    *("haproxy", "iptables", "nftables", "python3-cryptography", "conntrack", "ipset", "ipvsadm"),
    *("age", "bash-completion", "systemd-resolved", "jq", "socat"),
    *("keepalived", "ufw", "firewalld", "tinyproxy-bin"),
)
# These would act on the shared kernel, wait for a terminal, or call out.
MASKED = (
    *(f"systemd-{name}.service" for name in ("udevd", "binfmt", "modules-load", "sysctl", "pstore")),
    *(f"sys-kernel-{name}.mount" for name in ("config", "debug", "tracing")),
    *("proc-sys-fs-binfmt_misc.automount", "dev-hugepages.mount", "getty.target", "console-getty.service"),
    *("apt-daily.timer", "apt-daily-upgrade.timer", "fstrim.timer"),
)
STEPS = (
    f'chroot "$1" useradd --create-home --shell /bin/bash {USER}',
    f'chroot "$1" systemctl --quiet mask {" ".join(MASKED)}',
    f'chroot "$1" apt-get install --quiet --yes --download-only {" ".join(INSTALLABLE)}',
    'rm "$1"/etc/ssh/ssh_host_*',
)


def root(suite: str = debian.STABLE) -> Path:
    return _built(suite) / "root"


def repository(suite: str = debian.STABLE) -> Path:
    """A directory with the repository in `apt/`."""
    return _built(suite) / "files"


def further_repository(name: str, packages: tuple[str, ...], suite: str = debian.STABLE) -> Path:
    """Likewise in `name/`, with all that a blank host lacks for these packages. Only those who ask for it build it."""

    def build(target: Path) -> None:
        scratch = target / "scratch"
        run("cp", "--archive", root(suite), scratch)
        run("cp", "/etc/resolv.conf", scratch / "etc")
        apt = ("chroot", scratch, "apt-get", "--quiet", "--yes")
        run(*apt, "update", "--error-on=any")
        run(*apt, "install", "--download-only", "--no-install-recommends", *packages)
        (target / name).mkdir()
        run("mv", *scratch.glob("var/cache/apt/archives/*.deb"), target / name)
        remove(scratch)
        index(target / name)

    return cache.entry(f"apt-{name}", (_built(suite).name, packages), build)


def index(packages: Path) -> None:
    for name in ("Packages", "Release"):
        (packages / name).write_text(run("apt-ftparchive", name.lower(), ".", cwd=packages))


def _built(suite: str) -> Path:
    # One entry for both, so that the packages on offer fit those that are installed.
    return cache.entry("disk", (suite, INSTALLED, STEPS), functools.partial(_build, suite))


def _build(suite: str, target: Path) -> None:
    packages = target / "files/apt"
    packages.mkdir(parents=True)
    steps = (*STEPS, f'mv "$1"/var/cache/apt/archives/*.deb {shlex.quote(str(packages))}')
    options = ("--variant=apt", f"--include={','.join(INSTALLED)}", *(f"--customize-hook={step}" for step in steps))
    run(*debian.MMDEBSTRAP, *options, suite, target / "root")
    index(packages)
