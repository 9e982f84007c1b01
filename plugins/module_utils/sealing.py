"""Secrets on their way between machines.

Ansible shows a task's arguments and results to callbacks, and without pipelining writes them to the controller's
disk. So a secret travels encrypted for a key that was made on its receiver. SSH still authenticates both ends.

Workers have the standard library only, hence DHIES: ephemeral X25519 (RFC 7748), SHAKE-256 as key stream,
and HMAC-SHA-256 over the ciphertext.
"""

from __future__ import annotations

import base64
import hashlib
import hmac
import secrets
from pathlib import Path

from . import files, layout
from .errors import Failure

# Of Curve25519.
PRIME, A24, BASE = 2**255 - 19, 121665, 9
WIDTH = 32
TAG = 32


def new_key() -> int:
    return secrets.randbits(8 * WIDTH)


def public(key: int) -> str:
    return base64.b64encode(_multiple(BASE, key)).decode()


def seal(data: bytes, receiver: str) -> str:
    ephemeral = new_key()
    header = base64.b64decode(public(ephemeral))
    secret = _agreed(base64.b64decode(receiver), ephemeral) + header
    body = _crypt(secret, data)
    return base64.b64encode(header + _tag(secret, body) + body).decode()


def unseal(sealed: str, key: int) -> bytes:
    raw = base64.b64decode(sealed)
    header, tag, body = raw[:WIDTH], raw[WIDTH : WIDTH + TAG], raw[WIDTH + TAG :]
    secret = _agreed(header, key) + header
    if not hmac.compare_digest(tag, _tag(secret, body)):
        raise Failure("A secret was sealed for another key: the host has rebooted during the run. Run again.")
    return _crypt(secret, body)


def received(sealed: str) -> bytes:
    """What was sealed for this host."""
    return unseal(sealed, host_key())


def host_key() -> int:
    """This host's key. It lies in memory, so nothing sealed for it outlives a reboot."""
    if not Path(layout.TRANSPORT_KEY).exists():
        files.write(layout.TRANSPORT_KEY, str(new_key()).encode(), 0o600)
    return int(Path(layout.TRANSPORT_KEY).read_bytes())


def _agreed(theirs: bytes, key: int) -> bytes:
    secret = _multiple(int.from_bytes(theirs, "little") % 2**255, key)
    if len(theirs) != WIDTH or not any(secret):
        raise Failure("The receiver of a secret has no valid key.")
    return secret


def _multiple(point: int, key: int) -> bytes:
    """X25519, by Montgomery's ladder: the pair stays one `point` apart."""
    scalar = key % 2**254 & ~7 | 2**254
    pair: tuple[tuple[int, int], ...] = (1, 0), (point, 1)
    for bit in map(int, f"{scalar:b}"):
        (x, z), (other_x, other_z) = pair[bit], pair[1 - bit]
        plus, minus = (x + z) ** 2 % PRIME, (x - z) ** 2 % PRIME
        left, right = (x - z) * (other_x + other_z), (x + z) * (other_x - other_z)
        doubled = plus * minus % PRIME, (plus - minus) * (plus + A24 * (plus - minus)) % PRIME
        added = ((left + right) % PRIME) ** 2 % PRIME, ((left - right) % PRIME) ** 2 * point % PRIME
        pair = (added, doubled) if bit else (doubled, added)
    x, z = pair[0]
    return (x * pow(z, PRIME - 2, PRIME) % PRIME).to_bytes(WIDTH, "little")


def _crypt(secret: bytes, data: bytes) -> bytes:
    stream = hashlib.shake_256(b"stream" + secret).digest(len(data))
    return (int.from_bytes(data, "big") ^ int.from_bytes(stream, "big")).to_bytes(len(data), "big")


def _tag(secret: bytes, body: bytes) -> bytes:
    return hmac.digest(hashlib.shake_256(b"tag" + secret).digest(32), body, "sha256")
