"""The kernel's IP sets, by netlink, as hosts do not have the program ipset."""

from __future__ import annotations

import re
import socket
import struct
from collections.abc import Iterator

NETFILTER, SUBSYSTEM = 12, 6
DESTROY, LIST = 3, 7
PROTOCOL, NAME, FLAGS = 1, 2, 6
REQUEST, ACKNOWLEDGE, DUMP = 0x1, 0x4, 0x300
ERROR, DONE = 2, 3
IN_NETWORK_ORDER, NAMES_ONLY = 0x4000, 0x2
HEADER = struct.Struct("=IHHII")


def destroy(pattern: bytes) -> None:
    """Those whose names match. One that a rule still uses stays, and a kernel without IP sets has none."""
    listing = _attribute(FLAGS | IN_NETWORK_ORDER, struct.pack("!I", NAMES_ONLY))
    for name in re.findall(rb"\x02\0(" + pattern + rb")\0", b"".join(_ask(LIST, DUMP, listing))):
        list(_ask(DESTROY, ACKNOWLEDGE, _attribute(NAME, name + b"\0")))


def _attribute(kind: int, value: bytes) -> bytes:
    return struct.pack("=HH", 4 + len(value), kind) + value + b"\0" * (-len(value) % 4)


def _ask(command: int, flags: int, attributes: bytes) -> Iterator[bytes]:
    body = struct.pack("=BBH", socket.AF_INET, 0, 0) + _attribute(PROTOCOL, b"\6") + attributes
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, NETFILTER) as kernel:
        kernel.settimeout(30)
        kernel.send(HEADER.pack(HEADER.size + len(body), SUBSYSTEM << 8 | command, REQUEST | flags, 1, 0) + body)
        answer = b""
        while True:
            answer = answer or kernel.recv(1 << 16)
            length, kind = HEADER.unpack_from(answer)[:2]
            if kind in (ERROR, DONE):
                return
            yield answer[HEADER.size : length]
            answer = answer[length:]
