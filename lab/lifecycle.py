"""Bringing the whole lab up and down."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from lab import copies, debian, disk, guest, hosts, images, inventory, mirror, network, releases, ssh, tools
from lab.layout import LOGS, STATE, SUITE, Topology, host_names
from lab.shell import LabError, remove


def build(full: bool = False, suite: str = debian.STABLE) -> None:
    """Fill the caches."""
    tools.directory()
    _served_directories(full, suite)
    for image in images.everything(full):
        image.directory()


def up(topology: Topology, full: bool = False, copy: Path | None = None, suite: str = debian.STABLE) -> None:
    if not Path("/proc/sys/net/bridge").exists():
        raise LabError("Hosts cannot load kernel modules, and need br_netfilter. Run `modprobe br_netfilter` first.")
    upstream_files = _upstream_files()
    build(full, suite)
    try:
        STATE.mkdir(mode=0o700)
    except FileExistsError:
        raise LabError("A lab is up already, or what is left of one. Remove it with `python -m lab down`.") from None
    try:
        LOGS.mkdir()
        SUITE.write_text(suite)
        ssh.create_keys()
        inventory.write(topology, releases.everything(full, suite), full)
        if copy:
            copies.furnish_workstation(copy)
        network.create()
        mirror.create([*_served_directories(full, suite), *upstream_files])
        mirror.start()
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(lambda host: hosts.create(host, copy), topology.hosts()))
            pushes = pool.map(mirror.push, images.everything(full))
            hosts.start(*topology.hosts())
            list(pushes)
    except BaseException:
        down()
        raise


def offer_newest() -> dict[str, str]:
    """Add etcd and containerd from their Go modules to the running lab. Return the settings that choose them."""
    newest = releases.newest()
    for release in newest:
        for download in release.downloads:
            mirror.add(download.directory())
    inventory.add_checksums(newest)
    return {release.setting: release.version for release in newest}


def down() -> None:
    """Remove what `up` made, however far it got. The caches and the copies stay."""
    if not STATE.exists():
        return
    with ThreadPoolExecutor() as pool:
        list(pool.map(hosts.destroy, host_names()))
    guest.stop()
    mirror.stop()
    network.destroy()
    remove(STATE)


def require_up() -> None:
    if not (STATE.exists() and (network.NAMESPACES / network.NAMESPACE).exists()):
        raise LabError("The lab is not up. Start it with `python -m lab up`.")


def _served_directories(full: bool, suite: str) -> list[Path]:
    downloads = (download for release in releases.everything(full, suite) for download in release.downloads)
    return [disk.repository(suite), *(download.directory() for download in downloads)]


def _upstream_files() -> list[Path]:
    directory = os.environ.get("LAB_UPSTREAM_FILES")
    if directory and not Path(directory).is_dir():
        raise LabError(f"LAB_UPSTREAM_FILES is {directory!r}, which is not a directory.")
    return [Path(directory).resolve()] if directory else []
