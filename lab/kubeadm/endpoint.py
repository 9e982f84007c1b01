"""The controlPlaneEndpoint: an HAProxy on the workstation, which outlives the loss of every host."""

from pathlib import Path

from lab import network
from lab.kubeadm import contents
from lab.layout import LOGS, STATE, WORKSTATION, address
from lab.shell import run

ADDRESS = f"{WORKSTATION}:8443"
PID_FILE = STATE / "endpoint.pid"
DAEMON = ("start-stop-daemon", "--oknodo", "--pidfile", PID_FILE)
CONFIG = f"""\
global
    maxconn 1000
listen api
    bind {ADDRESS}
    mode tcp
    option redispatch 1
    option httpchk GET /readyz
    timeout connect 2s
    timeout check 5s
    timeout client 1h
    timeout server 1h
    default-server check check-ssl verify none inter 1s rise 1 fall 2
"""


def start(hosts: list[str]) -> None:
    root, config = contents.haproxy(), STATE / "endpoint.cfg"
    config.write_text(CONFIG + "".join(f"    server {host} {address(host)}:6443\n" for host in hosts))
    program = ("--library-path", _loader().parent, root / "usr/sbin/haproxy", "-f", config)
    options = ("--start", "--background", "--make-pidfile", "--output", LOGS / "endpoint.log")
    run(*network.INSIDE, *DAEMON, "--exec", _loader(), *options, "--", *program)


def stop() -> None:
    if PID_FILE.exists():
        run(*DAEMON, "--exec", _loader(), "--stop", "--retry", "KILL/30", "--remove-pidfile")


def _loader() -> Path:
    """HAProxy runs through its own, as the machine's libraries may be too old for it."""
    return next(contents.haproxy().glob("usr/lib/*-gnu/ld-linux*"))
