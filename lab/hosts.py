"""Making, powering and removing hosts."""

import json
import shutil
import subprocess
from pathlib import Path

from lab import conda, container, disk, network, ssh
from lab.layout import HOSTS, LOGS, MIRROR_URL, STATE, SUITE, USER, WORKSTATION, address, host_names
from lab.shell import LabError, remove, run, wait_for

BOOT_SECONDS = 120
GIB_PER_HOST = 1
EVICTION_PERCENT = 15  # the kubelet's default for imagefs.available


def require_room(count: int) -> None:
    """Every kubelet takes the machine's disk for its own."""
    total, _, free = shutil.disk_usage(STATE.parent)
    needed = total * EVICTION_PERCENT / 100 / 2**30 + count * GIB_PER_HOST
    if free / 2**30 < needed:
        raise LabError(
            f"The disk under {STATE.parent} has {free / 2**30:.1f} GiB free, and the lab needs {needed:.1f}: "
            f"{GIB_PER_HOST} for each host, and {EVICTION_PERCENT}% of the disk, or the kubelets evict pods. Make room."
        )


def create(host: str, copy: Path | None = None) -> None:
    """A blank host, or the one that `copy` holds under this name."""
    home = HOSTS / host
    for folder in ("upper", "work", "root", *container.VOLUMES):
        (home / folder).mkdir(parents=True)
    saved = copy / host if copy and (copy / host).exists() else None
    blank = disk.root(SUITE.read_text())
    lower = f"{saved}/upper:{blank}" if saved else blank
    # `volatile` skips fsync: hosts share one disk, and their power cuts lose no page cache anyway.
    # Without `redirect_dir`, a directory of a lower layer cannot be renamed.
    layers = f"lowerdir={lower},upperdir={home}/upper,workdir={home}/work,volatile,redirect_dir=on"
    run("mount", "-t", "overlay", "-o", layers, "overlay", home / "root")
    if saved:
        run("cp", "--archive", *(saved / volume for volume in container.VOLUMES), home)
    else:
        _personalise(host, home / "root")
    ssh.install_keys(home / "root")
    (home / "config.json").write_text(json.dumps(container.specification(host, home)))


def _personalise(host: str, root: Path) -> None:
    for path, text in {
        "etc/hostname": f"{host}\n",
        "etc/hosts": f"127.0.0.1 localhost\n{address(host)} {host}\n",
        "etc/machine-id": "",
        "etc/resolv.conf": f"nameserver {WORKSTATION}\n",
        "etc/systemd/resolved.conf.d/lab.conf": f"[Resolve]\nDNS={WORKSTATION}\n",  # as DHCP would say
        "etc/apt/sources.list": f"deb [trusted=yes] {MIRROR_URL}/apt ./\n",
        "etc/sudoers.d/lab": f"{USER} ALL=(ALL) NOPASSWD: ALL\n",
    }.items():
        (root / path).parent.mkdir(exist_ok=True)
        (root / path).write_text(text)


def destroy(host: str) -> None:
    stop(host)
    if (HOSTS / host / "root").is_mount():
        run("umount", HOSTS / host / "root")
    remove(HOSTS / host)


def start(*hosts: str) -> None:
    """Boot the hosts that are off, and wait until all can be logged in to."""
    require(*hosts)
    for host in hosts:
        if not is_on(host):
            stop(host)  # a host that halted by itself has left its container and namespace
            _boot(host)
    for host in hosts:
        wait_for(f"{host} to accept SSH", BOOT_SECONDS, *ssh.command(host, "true"))


def stop(*hosts: str) -> None:
    """Cut the power: nothing on the host gets to shut down, or to say so to its peers."""
    require(*hosts)
    for host in hosts:
        ssh.disconnect(host)
        network.unplug(host)
        delete = (*_runc(), "delete", "--force", container.name(host))
        try:
            run(*delete)
        except LabError:
            _thaw(host)
            run(*delete)


def _thaw(host: str) -> None:
    """A host's runc freezes a container for a moment while it starts it. On cgroup v1, what is frozen cannot die."""
    cgroups = json.loads((STATE / "runc" / container.name(host) / "state.json").read_text())["cgroup_paths"]
    if "freezer" in cgroups:
        for state in list(Path(cgroups["freezer"]).rglob("freezer.state")):
            state.write_text("THAWED")


def wipe(*hosts: str) -> None:
    """Replace hosts with blank ones of the same name and address."""
    require(*hosts)
    for host in hosts:
        destroy(host)
        create(host)
    start(*hosts)


def is_on(host: str) -> bool:
    state = run(*_runc(), "state", container.name(host), check=False)
    return bool(state) and json.loads(state)["status"] == "running"


def require(*hosts: str) -> None:
    for host in hosts:
        if host not in host_names():
            raise LabError(f"The lab has no host {host!r}. It has {', '.join(host_names()) or 'none'}.")


def _boot(host: str) -> None:
    network.plug(host)
    console = LOGS / f"{host}.log"
    with console.open("a") as log:
        failed = subprocess.call(
            [*_runc(), "run", "--detach", "--bundle", HOSTS / host, container.name(host)],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    if failed:
        raise LabError(f"{host} did not boot:\n{console.read_text()[-2000:]}")


def _runc() -> tuple[str | Path, ...]:
    return conda.utilities() / "runc", "--root", STATE / "runc"
