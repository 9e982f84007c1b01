"""The lab's network: a bridge in a namespace of its own, the workstation, which has no route out."""

from pathlib import Path

from lab.layout import NETWORK, WORKSTATION, address
from lab.shell import run

NAMESPACE = "keelson-lab"
NAMESPACES = Path("/run/netns")
# Not `ip netns exec`, which hides the cgroups that a command needs to start a host.
INSIDE = ("nsenter", f"--net={NAMESPACES / NAMESPACE}")


def namespace(host: str) -> Path:
    return NAMESPACES / f"{NAMESPACE}-{host}"


def create() -> None:
    _add_namespace(NAMESPACE)
    _ip(NAMESPACE, f"link add br0 address {_mac(WORKSTATION)} up type bridge")
    _ip(NAMESPACE, f"address add {WORKSTATION}/24 dev br0")


def destroy() -> None:
    run("ip", "netns", "delete", NAMESPACE, check=False)


def plug(host: str) -> None:
    """Make a new namespace at every boot: no rule or route outlives the power."""
    own = namespace(host).name
    _add_namespace(own)
    _ip(NAMESPACE, f"link add to-{host} up master br0 type veth peer name eth0 netns {own}")
    _ip(own, f"link set eth0 address {_mac(address(host))} up")
    _ip(own, f"address add {address(host)}/24 dev eth0")
    _ip(own, f"route add default via {WORKSTATION}")


def unplug(host: str) -> None:
    run("ip", "-n", NAMESPACE, "link", "delete", f"to-{host}", check=False)
    run("ip", "netns", "delete", namespace(host).name, check=False)


def _add_namespace(name: str) -> None:
    run("ip", "netns", "add", name)
    _ip(name, "link set lo up")
    # A new namespace inherits the machine's value; a new host does not forward.
    run("ip", "netns", "exec", name, "sysctl", "net.ipv4.ip_forward=0")


def _ip(name: str, command: str) -> None:
    run("ip", "-n", name, *command.split())


def _mac(ip: str) -> str:
    """Fixed, so that neighbours still know a host after it boots again."""
    return f"02:00:00:00:00:{int(ip.removeprefix(f'{NETWORK}.')):02x}"
