"""Secrets on their way between machines.

Ansible shows a task's arguments and results to callbacks, and without pipelining writes them to the controller's
disk. So a secret travels encrypted for a key that was made on its receiver. SSH still authenticates both ends.

Workers have the standard library only, hence DHIES: ephemeral Diffie-Hellman in group 15 of RFC 3526, SHAKE-256 as
key stream, and HMAC-SHA-256 over the ciphertext.
"""

from __future__ import annotations

import base64
import hashlib
import hmac
import secrets
from pathlib import Path

from . import files, layout
from .errors import Failure

PRIME = int(
    "FFFFFFFFFFFFFFFFC90FDAA22168C234C4C6628B80DC1CD129024E088A67CC74020BBEA63B139B22514A08798E3404DD"
    "EF9519B3CD3A431B302B0A6DF25F14374FE1356D6D51C245E485B576625E7EC6F44C42E9A637ED6B0BFF5CB6F406B7ED"
    "EE386BFB5A899FA5AE9F24117C4B1FE649286651ECE45B3DC2007CB8A163BF0598DA48361C55D39A69163FA8FD24CF5F"
    "83655D23DCA3AD961C62F356208552BB9ED529077096966D670C354E4ABC9804F1746C08CA18217C32905E462E36CE3B"
    "E39E772C180E86039B2783A2EC07A28FB5C55DF06F4C52C9DE2BCBF6955817183995497CEA956AE515D2261898FA0510"
    "15728E5A8AAAC42DAD33170D04507A33A85521ABDF1CBA64ECFB850458DBEF0A8AEA71575D060C7DB3970F85A6E1E4C7"
    "ABF5AE8CDB0933D71E8C94E04A25619DCEE3D2261AD2EE6BF12FFA06D98A0864D87602733EC86A64521F2B18177B200C"
    "BBE117577A615D6C770988C0BAD946E208E24FA074E5AB3143DB5BFCE0FD108E4B82D120A93AD2CAFFFFFFFFFFFFFFFF",
    16,
)
WIDTH = 384
TAG = 32


def new_key() -> int:
    return secrets.randbits(320) | 1 << 320


def public(key: int) -> str:
    return base64.b64encode(pow(2, key, PRIME).to_bytes(WIDTH, "big")).decode()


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
    number = int.from_bytes(theirs, "big")
    if not 1 < number < PRIME - 1:
        raise Failure("The receiver of a secret has no valid key.")
    return pow(number, key, PRIME).to_bytes(WIDTH, "big")


def _crypt(secret: bytes, data: bytes) -> bytes:
    stream = hashlib.shake_256(b"stream" + secret).digest(len(data))
    return (int.from_bytes(data, "big") ^ int.from_bytes(stream, "big")).to_bytes(len(data), "big")


def _tag(secret: bytes, body: bytes) -> bytes:
    return hmac.digest(hashlib.shake_256(b"tag" + secret).digest(32), body, "sha256")
