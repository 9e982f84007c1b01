"""Files from Debian's packages, unpacked without installing anything on this machine."""

from pathlib import Path

from lab import cache
from lab.shell import run

STABLE = "trixie"
# What hosts can run, by release.
SUITES = {13: STABLE, 12: "bookworm"}
TESTING = "forky"
# A cached copy of an index is soon past its date, so treat it as a snapshot. Signatures are still checked.
MMDEBSTRAP = ("mmdebstrap", "--quiet", "--aptopt=Acquire::Check-Valid-Until false")


def unpacked(suite: str, *packages: str) -> Path:
    """Return a tree with the files of these packages and of all that they depend on."""
    include = f"--include={','.join(packages)}"
    return cache.entry(suite, packages, lambda tree: run(*MMDEBSTRAP, "--variant=extract", include, suite, tree))


def stable() -> Path:
    """The older etcd, the registry, and what goes into images."""
    for_images = ("busybox-static", "catatonit", "iptables", "nftables", "conntrack")
    return unpacked(STABLE, "etcd-server", "etcd-client", "age", "docker-registry", *for_images)


def testing() -> Path:
    """The newer etcd, and a container runtime that reads version 3 configuration. These run on stable."""
    return unpacked(TESTING, "etcd-server", "etcd-client", "containerd", "runc", "containernetworking-plugins")


def prometheus() -> Path:
    """The directory with prometheus and promtool."""
    return unpacked(STABLE, "prometheus", "promtool") / "usr/bin"


def dnf() -> Path:
    """A root directory with dnf, what builds packages and repositories for it, and no apt."""
    return unpacked(STABLE, "dnf", "rpm", "createrepo-c", "bash", "dash", "coreutils", "findutils", "grep", "sed")
