"""Fresh lab hosts, and a stopwatch for what is run against them."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import yaml

from lab import inventory, layout, lifecycle, ssh, workstation
from lab.shell import LabError, run

CHECKOUT = Path(__file__).parents[1]
FLOOR = str(Path(__file__).with_name("floor.yml"))
PREINSTALL = (
    "apt-get update && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends "
    "bash-completion conntrack haproxy iptables nftables python3-cryptography && systemctl disable --now haproxy"
)
PATIENCE = 1800


@dataclass(frozen=True)
class Cost:
    seconds: float
    # Of the largest process. Linux counts the benchmark's own peak among them, so that has to stay below.
    mebibytes: float


@contextmanager
def fresh(topology: layout.Topology) -> Iterator[None]:
    lifecycle.up(topology)
    try:
        preinstall(topology.hosts())
        yield
    finally:
        lifecycle.down()


def preinstall(hosts: Sequence[str]) -> None:
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda host: run(*ssh.command(host, PREINSTALL)), hosts))


def describe(topology: layout.Topology) -> None:
    """Make this the inventory."""
    (layout.INVENTORY / "hosts.yml").write_text(yaml.safe_dump(inventory.hosts(topology)))


def play(name: str, playbook: str, *options: str) -> Cost:
    return timed(name, "ansible-playbook", playbook, *options)


def timed(name: str, *words: str | Path) -> Cost:
    """Runs on the workstation, in the lab's directory, so that a backup goes with the lab."""
    return measure(name, workstation.command(*words), layout.STATE)


def measure(name: str, command: Sequence[str | Path], directory: Path) -> Cost:
    settings = {"ANSIBLE_CONFIG": str(CHECKOUT / "ansible.cfg"), "ANSIBLE_COLLECTIONS_PATH": f"{CHECKOUT}/collections"}
    log, began = directory / f"bench-{name}.log", time.monotonic()
    with log.open("w") as output:
        process = subprocess.Popen(
            ["timeout", str(PATIENCE), *command],
            cwd=directory,
            env={**os.environ, **settings},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
        )
        _, status, usage = os.wait4(process.pid, 0)
    cost = Cost(time.monotonic() - began, usage.ru_maxrss / 1024)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise LabError(f"{name} failed with status {process.returncode}:\n{log.read_text()[-6000:]}")
    print(f"{name}: {cost.seconds:.1f} s", file=sys.stderr)
    return cost
