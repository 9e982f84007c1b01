"""Keys, and logging in to hosts."""

import shlex
import shutil
from pathlib import Path

from lab import network
from lab.layout import NETWORK, STATE, USER, address
from lab.shell import run

DIRECTORY = STATE / "ssh"
EXIT_SECONDS = 5
# Ansible adds a ControlPath of its own unless the command line has one.
OPTIONS = ("-F", str(DIRECTORY / "config"), "-o", f"ControlPath={DIRECTORY}/%r@%h")
CONFIG = f"""\
User {USER}
IdentityFile {DIRECTORY}/user
IdentitiesOnly yes
UserKnownHostsFile {DIRECTORY}/known_hosts
StrictHostKeyChecking yes
UpdateHostKeys no
BatchMode yes
ConnectTimeout 10
ControlMaster auto
ControlPersist 60
"""


def create_keys() -> None:
    DIRECTORY.mkdir()
    for name in ("user", "host"):
        run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "lab", "-f", DIRECTORY / name)
    (DIRECTORY / "known_hosts").write_text(f"{NETWORK}.* {(DIRECTORY / 'host.pub').read_text()}")
    (DIRECTORY / "config").write_text(CONFIG)


def install_keys(root: Path) -> None:
    shutil.copy(DIRECTORY / "host", root / "etc/ssh/ssh_host_ed25519_key")
    (root / f"home/{USER}/.ssh").mkdir(exist_ok=True)
    shutil.copy(DIRECTORY / "user.pub", root / f"home/{USER}/.ssh/authorized_keys")


def command(host: str, line: str = "") -> list[str]:
    """The command that runs a shell line as root on a host; without a line, a login shell."""
    remote = [address(host), f"sudo bash -c {shlex.quote(line)}"] if line else ["-t", address(host), "sudo -i"]
    return [*network.INSIDE, "ssh", *OPTIONS, *remote]


def disconnect(host: str) -> None:
    """Close shared connections, which would hang once the host is off."""
    for socket in DIRECTORY.glob(f"*@{address(host)}"):
        # A master may never answer. Without its socket, nothing uses it again.
        run("timeout", str(EXIT_SECONDS), "ssh", "-F", "none", "-S", socket, "-O", "exit", address(host), check=False)
        socket.unlink(missing_ok=True)
