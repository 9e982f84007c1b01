"""Where the lab's things are: paths, addresses and host names."""

import platform
import re
from dataclasses import dataclass
from pathlib import Path

from lab.shell import LabError

STATE = Path("/var/lib/keelson-lab")
HOSTS = STATE / "hosts"
LOGS = STATE / "logs"  # mirror.log and registry.log list every request
INVENTORY = STATE / "inventory"
KUBECONFIG = INVENTORY / ".artifacts/admin.conf"
EXTRA_FILES = STATE / "extra-files"  # the mirror serves these in preference to its own
SUITE = STATE / "suite"  # of the hosts' Debian
BINARIES = STATE / "bin"  # a kubectl of the version that the lab serves
REGISTRY_FILES = STATE / "registry"
COPIES = Path("/var/lib/keelson-lab-copies")

NETWORK = "10.77.0"  # a /24; nothing here uses .200 to .250
WORKSTATION = f"{NETWORK}.1"
MIRROR_PORT = 8080
MIRROR_URL = f"http://{WORKSTATION}:{MIRROR_PORT}"
REGISTRY = f"{WORKSTATION}:5000"
REGISTRY_URL = f"http://{REGISTRY}"

USER = "ops"
ARCHITECTURE = {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()]
LAST_OCTETS = {"cp": range(11, 20), "etcd": range(21, 30), "spare": range(31, 40), "w": range(101, 200)}


def address(host: str) -> str:
    """A host's address follows from its name: cp1 is 10.77.0.11."""
    found = re.fullmatch(r"([a-z]+)([1-9][0-9]?)", host)
    if not found or int(found[2]) > len(LAST_OCTETS.get(found[1], ())):
        raise LabError(f"{host!r} is not the name of a lab host.")
    return f"{NETWORK}.{LAST_OCTETS[found[1]][int(found[2]) - 1]}"


def host_names() -> list[str]:
    """The hosts of the lab that is up, whether they are on or off."""
    return sorted(home.name for home in HOSTS.glob("*"))


@dataclass(frozen=True)
class Topology:
    control_planes: int = 3
    workers: int = 2
    etcd: int = 0
    spare: int = 0

    def __post_init__(self) -> None:
        for option, count, least, prefix in (
            ("--control-planes", self.control_planes, 1, "cp"),
            ("--workers", self.workers, 0, "w"),
            ("--etcd", self.etcd, 0, "etcd"),
            ("--spare", self.spare, 0, "spare"),
        ):
            if not least <= count <= len(LAST_OCTETS[prefix]):
                raise LabError(f"{option} is {count}. Give a number from {least} to {len(LAST_OCTETS[prefix])}.")

    def groups(self) -> dict[str, list[str]]:
        """The inventory's groups. Without workers, the control-plane hosts are the nodes."""

        def numbered(prefix: str, count: int) -> list[str]:
            return [f"{prefix}{number}" for number in range(1, count + 1)]

        groups = {
            "kube_control_plane": numbered("cp", self.control_planes),
            "kube_node": numbered("w", self.workers) or numbered("cp", self.control_planes),
            "etcd": numbered("etcd", self.etcd),
            "spare": numbered("spare", self.spare),
        }
        return {name: members for name, members in groups.items() if members}

    def hosts(self) -> list[str]:
        return sorted({host for members in self.groups().values() for host in members})
