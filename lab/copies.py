"""Copies of a lab's disks, from which later labs boot."""

from collections.abc import Sequence
from pathlib import Path

from lab import container, hosts
from lab.layout import COPIES, HOSTS, KUBECONFIG, REGISTRY_FILES
from lab.shell import remove, run

# What the workstation has to remember of the cluster, and what takes long to make again.
OF_THE_WORKSTATION = (KUBECONFIG.parent, REGISTRY_FILES)


def find(name: str) -> Path | None:
    return COPIES / name if (COPIES / name).exists() else None


def take(name: str, members: Sequence[str]) -> Path:
    """Cut these hosts' power and take their disks away. What is left of the lab is good only for `down`."""
    partial = COPIES / f"{name}.partial"
    COPIES.mkdir(mode=0o700, exist_ok=True)
    remove(partial)
    hosts.stop(*members)
    for host in members:
        run("umount", HOSTS / host / "root")
        (partial / host).mkdir(parents=True)
        for folder in ("upper", *container.VOLUMES):
            (HOSTS / host / folder).rename(partial / host / folder)
    for directory in OF_THE_WORKSTATION:
        directory.rename(partial / directory.name)
    return partial.rename(COPIES / name)


def furnish_workstation(copy: Path) -> None:
    for directory in OF_THE_WORKSTATION:
        run("cp", "--archive", copy / directory.name, directory)


def discard() -> None:
    """Only while the lab is down: its hosts may stand on a copy."""
    remove(COPIES)
