"""Bringing the whole lab up and down."""

import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from lab import (
    contents,
    copies,
    golang,
    guest,
    hosts,
    images,
    inventory,
    manifests,
    mirror,
    network,
    releases,
    ssh,
    tools,
)
from lab.contents import Contents, Selection
from lab.kubeadm import cluster, endpoint
from lab.kubeadm.contents import USUAL, WITHHELD
from lab.layout import BINARIES, LOGS, STATE, SUITE, Topology, host_names
from lab.releases import Release
from lab.shell import LabError, remove, run

ALREADY_UP = "A lab is up already, or what is left of one. Remove it with `python -m lab down`."


def build(selection: Selection) -> Contents:
    """Fill the caches."""
    try:
        upstream_files = [manifests.directory()]
    except manifests.Unavailable as error:
        # Most uses of the lab need none of them.
        print(f"lab: MetalLB, Calico and local-path cannot be installed. {error}", file=sys.stderr)
        upstream_files = []
    built = selection.build()
    tools.directory()
    return replace(built, directories=[*built.directories, *upstream_files])


def up(topology: Topology, selection: Selection = Selection(), copy: Path | None = None) -> None:
    if not Path("/proc/sys/net/bridge").exists():
        raise LabError("Hosts cannot load kernel modules, and need br_netfilter. Run `modprobe br_netfilter` first.")
    if STATE.exists():  # said before a build, which can take long
        raise LabError(ALREADY_UP)
    served = build(selection)
    hosts.require_room(len(topology.hosts()))
    try:
        STATE.mkdir(mode=0o700)
    except FileExistsError:
        raise LabError(ALREADY_UP) from None
    try:
        LOGS.mkdir()
        SUITE.write_text(selection.suite)
        run("install", "-D", served.kubectl, BINARIES / "kubectl")
        ssh.create_keys()
        inventory.write(topology, served.settings, WITHHELD if selection.kubeadm else ())
        if copy:
            copies.furnish_workstation(copy)
        network.create()
        mirror.create(served.directories)
        mirror.start()
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(lambda host: hosts.create(host, copy), topology.hosts()))
            # One after another: the registry can lose a blob that two clients upload at once.
            pushes = pool.submit(mirror.push, *served.images)
            hosts.start(*topology.hosts())
            pushes.result()
        if selection.kubeadm == USUAL:
            endpoint.start([*topology.groups()["kube_control_plane"], *topology.groups().get("spare", ())])
        if selection.kubeadm and not copy:
            cluster.build(topology, selection.kubeadm)
    except BaseException:
        down()
        raise


def offer_newest() -> dict[str, str]:
    """Add etcd and containerd from their Go modules to the running lab. Return the settings that choose them."""
    return _offer(releases.built())


def offer_kubernetes(version: str) -> dict[str, str]:
    """Likewise another Kubernetes."""
    binaries = golang.kubernetes(version).directory()
    mirror.push(images.kube_proxy(version, binaries))
    return _offer([releases.kubernetes(version, binaries)])


def _offer(more: Sequence[Release]) -> dict[str, str]:
    for release in more:
        for download in release.downloads:
            mirror.add(download.directory())
    inventory.add_checksums(contents.checksums(more))
    return {release.setting: release.version for release in more}


def down() -> None:
    """Remove what `up` made, however far it got. The caches and the copies stay."""
    if not STATE.exists():
        return
    with ThreadPoolExecutor() as pool:
        list(pool.map(hosts.destroy, host_names()))
    guest.stop()
    mirror.stop()
    endpoint.stop()
    network.destroy()
    remove(STATE)


def require_up() -> None:
    if not (STATE.exists() and (network.NAMESPACES / network.NAMESPACE).exists()):
        raise LabError("The lab is not up. Start it with `python -m lab up`.")
