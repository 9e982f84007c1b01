import base64
import random

import pytest
from cryptography.hazmat.primitives.asymmetric import x25519
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from ansible_collections.keelson.k8s.plugins.module_utils import layout, sealing
from ansible_collections.keelson.k8s.plugins.module_utils.errors import Failure

KEY = sealing.new_key()
RECEIVER = sealing.public(KEY)


@pytest.mark.parametrize("data", [b"", b"\0\0leading zeros\0", bytes(range(256)) * 400], ids=len)
def test_the_receiver_gets_the_same_bytes(data):
    assert sealing.unseal(sealing.seal(data, RECEIVER), KEY) == data


def test_a_secret_is_hidden_and_never_looks_the_same_twice():
    one, other = (base64.b64decode(sealing.seal(b"hunter2" * 9, RECEIVER)) for _ in range(2))
    assert b"hunter2" not in one and one[-63:] != other[-63:]


def test_another_key_does_not_open_it():
    with pytest.raises(Failure, match="sealed for another key"):
        sealing.unseal(sealing.seal(b"secret", RECEIVER), sealing.new_key())


@pytest.mark.parametrize("position", [10, sealing.WIDTH, -1], ids=["header", "tag", "body"])
def test_a_changed_bit_is_noticed(position):
    raw = bytearray(base64.b64decode(sealing.seal(b"secret", RECEIVER)))
    raw[position] ^= 1
    with pytest.raises(Failure):
        sealing.unseal(base64.b64encode(raw).decode(), KEY)


@pytest.mark.parametrize("number", [0, 1, sealing.PRIME - 1, sealing.PRIME], ids=["0", "1", "p-1", "p"])
def test_nothing_is_sealed_for_a_key_that_would_hide_nothing(number):
    with pytest.raises(Failure, match="no valid key"):
        sealing.seal(b"secret", base64.b64encode(number.to_bytes(sealing.WIDTH, "little")).decode())


def test_keys_and_agreed_secrets_are_those_of_openssl():
    for seed in range(200):
        own, theirs = (random.Random(f"{seed} {side}").randbytes(32) for side in "ab")
        reference, key = x25519.X25519PrivateKey.from_private_bytes(own), int.from_bytes(own, "little")
        public = reference.public_key().public_bytes(Encoding.Raw, PublicFormat.Raw)
        assert base64.b64decode(sealing.public(key)) == public
        assert sealing._agreed(theirs, key) == reference.exchange(x25519.X25519PublicKey.from_public_bytes(theirs))


def test_the_longer_key_that_an_earlier_release_has_left_on_a_host_serves():
    key = random.Random(1).getrandbits(320) | 1 << 320
    assert sealing.unseal(sealing.seal(b"secret", sealing.public(key)), key) == b"secret"


def test_a_host_makes_its_key_once_and_for_its_owner_alone(tmp_path, monkeypatch):
    monkeypatch.setattr(layout, "TRANSPORT_KEY", str(tmp_path / "key"))
    assert sealing.host_key() == sealing.host_key()
    assert (tmp_path / "key").stat().st_mode & 0o777 == 0o600
