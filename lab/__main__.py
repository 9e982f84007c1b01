"""Disposable Linux hosts for keelson.k8s. See docs/lab.md."""

import argparse
import os
import signal
import sys
from pathlib import Path
from typing import NoReturn

from lab import copies, debian, hosts, lifecycle, mirror, ssh, traits, workstation
from lab.contents import ORIGINS, PACKAGES, Selection
from lab.kubeadm.contents import STYLES, USUAL
from lab.layout import INVENTORY, Topology, address
from lab.shell import LabError

POWER = {
    "stop": (hosts.stop, "cut the power of hosts"),
    "start": (hosts.start, "boot hosts from their disks"),
    "wipe": (hosts.wipe, "replace hosts with blank ones"),
}


def parser() -> argparse.ArgumentParser:
    root = argparse.ArgumentParser(prog="python -m lab", description=__doc__)
    add = root.add_subparsers(dest="action", required=True).add_parser
    up = add("up", help="boot blank hosts, a mirror and a registry")
    for name, default in vars(Topology()).items():
        up.add_argument(
            f"--{name.replace('_', '-')}", type=int, default=default, metavar="N", help=f"default {default}"
        )
    for command in (up, add("build", help="only fill the caches")):
        command.add_argument(
            "--from", dest="origin", choices=ORIGINS, default=PACKAGES, help=f"of the binaries; default {PACKAGES}"
        )
        command.add_argument("--full", action="store_true", help="add the add-ons' images, built with Go")
        command.add_argument("--images", type=Path, metavar="DIR", help="also serve these OCI layouts or archives")
        command.add_argument("--settings", type=Path, metavar="FILE", help="for what --from upstream gathers")
        command.add_argument("--debian", type=int, choices=debian.SUITES, default=13, help="the hosts' release")
        command.add_argument(
            "--kubeadm", nargs="?", const=USUAL, default="", choices=STYLES, help="have kubeadm build a cluster"
        )
    add("down", help="remove the lab and keep the caches")
    add("run", help="run a command as the operator's workstation").add_argument("command", nargs=argparse.REMAINDER)
    login = add("ssh", help="run a shell line as root on a host")
    login.add_argument("host")
    login.add_argument("command", nargs=argparse.REMAINDER)
    for name, (_, summary) in POWER.items():
        add(name, help=summary).add_argument("hosts", nargs="+", metavar="HOST")
    resemble = add("resemble", help="give a host traits of Ubuntu or Red Hat")
    resemble.add_argument("host")
    resemble.add_argument("traits", nargs="+", choices=traits.TRAITS)
    add("mirror", help="switch the mirror and the registry off or on").add_argument("state", choices=("stop", "start"))
    return root


def main(arguments: argparse.Namespace) -> None:
    if os.geteuid() != 0:
        raise LabError("The lab needs root. Run it with sudo.")
    if arguments.action not in ("up", "build", "down"):
        lifecycle.require_up()
    if arguments.action in ("run", "ssh"):
        _execute(arguments)
    os.umask(0o022)  # hosts have other users than root
    match arguments.action:
        case "up":
            topology = Topology(arguments.control_planes, arguments.workers, arguments.etcd, arguments.spare)
            lifecycle.up(topology, _selection(arguments))
            print(*(f"{host:8}{address(host)}" for host in topology.hosts()), f"Inventory: {INVENTORY}", sep="\n")
        case "build":
            lifecycle.build(_selection(arguments))
        case "down":
            lifecycle.down()
            copies.discard()
        case "resemble":
            traits.give(arguments.host, *arguments.traits)
        case "mirror":
            {"stop": mirror.stop, "start": mirror.start}[arguments.state]()
        case _:
            POWER[arguments.action][0](*arguments.hosts)


def _selection(arguments: argparse.Namespace) -> Selection:
    suite = debian.SUITES[arguments.debian]
    return Selection(arguments.origin, arguments.full, suite, arguments.images, arguments.settings, arguments.kubeadm)


def _execute(arguments: argparse.Namespace) -> NoReturn:
    words = arguments.command[1:] if arguments.command[:1] == ["--"] else arguments.command
    if arguments.action == "ssh":
        hosts.require(arguments.host)
        command = ssh.command(arguments.host, " ".join(words))
    elif words:
        command = workstation.command(*words)
    else:
        raise LabError("Give a command, as in `python -m lab run -- kubectl get nodes`.")
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and the command would inherit that
    os.execvp(command[0], command)


if __name__ == "__main__":
    try:
        main(parser().parse_args())
    except LabError as error:
        sys.exit(f"lab: {error}")
