"""Slow and lossy links. The kernel may lack netem, so a process passes each frame between a host and the bridge."""

import asyncio
import random
import socket
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from lab import network
from lab.shell import LabError, run

EVERY_PROTOCOL, SOL_PACKET = 3, 263
# With the first, a frame keeps what was left for the card to do: its checksum and its segments.
PACKET_VNET_HDR, PACKET_IGNORE_OUTGOING = 15, 23
LARGEST_FRAME = 1 << 17


@contextmanager
def on_links(hosts: Sequence[str], round_trip_ms: int, loss: float = 0) -> Iterator[None]:
    """`loss` is the share of frames that are dropped, in each direction."""

    def ip(command: str) -> None:
        run("ip", "-n", network.NAMESPACE, *command.split())

    for host in hosts:
        ip(f"link add slow-{host} up master br0 type veth peer name by-{host}")
        ip(f"link set by-{host} up")
    command = [*network.INSIDE, sys.executable, "-m", __name__, str(round_trip_ms / 2000), str(loss), *hosts]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as relay:
        try:
            for host in hosts:
                ip(f"link set to-{host} nomaster")
            if not (relay.stdout and relay.stdout.readline()):
                raise LabError("The relay that delays frames did not start.")
            yield
        finally:
            relay.kill()
            for host in hosts:
                ip(f"link delete slow-{host}")
                ip(f"link set to-{host} master br0")


def _tap(interface: str) -> socket.socket:
    tap = socket.socket(socket.AF_PACKET, socket.SOCK_RAW)
    for option in (PACKET_VNET_HDR, PACKET_IGNORE_OUTGOING):
        tap.setsockopt(SOL_PACKET, option, 1)
    tap.bind((interface, EVERY_PROTOCOL))
    return tap


def _relay(seconds: float, loss: float, hosts: Sequence[str]) -> None:
    loop = asyncio.new_event_loop()

    def hold(source: socket.socket, target: socket.socket) -> None:
        frame = source.recv(LARGEST_FRAME)
        if random.random() >= loss:
            loop.call_later(seconds, send, target, frame)

    def send(target: socket.socket, frame: bytes) -> None:
        # A link may lose a frame.
        with suppress(OSError):
            target.send(frame)

    for host in hosts:
        ends = _tap(f"to-{host}"), _tap(f"by-{host}")
        for source, target in (ends, ends[::-1]):
            loop.add_reader(source, hold, source, target)
    print("ready", flush=True)
    loop.run_forever()


if __name__ == "__main__":
    _relay(float(sys.argv[1]), float(sys.argv[2]), sys.argv[3:])
