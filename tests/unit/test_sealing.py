import base64

import pytest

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


@pytest.mark.parametrize("position", [100, sealing.WIDTH, -1], ids=["header", "tag", "body"])
def test_a_changed_bit_is_noticed(position):
    raw = bytearray(base64.b64decode(sealing.seal(b"secret", RECEIVER)))
    raw[position] ^= 1
    with pytest.raises(Failure):
        sealing.unseal(base64.b64encode(raw).decode(), KEY)


@pytest.mark.parametrize("number", [0, 1, sealing.PRIME - 1, sealing.PRIME], ids=["0", "1", "p-1", "p"])
def test_nothing_is_sealed_for_a_key_that_would_hide_nothing(number):
    with pytest.raises(Failure, match="no valid key"):
        sealing.seal(b"secret", base64.b64encode(number.to_bytes(sealing.WIDTH, "big")).decode())


def test_the_modulus_passes_for_a_safe_prime_of_3072_bits():
    half = sealing.PRIME // 2
    assert sealing.PRIME.bit_length() == 3072
    assert pow(2, half, sealing.PRIME) == pow(2, half - 1, half) == 1


def test_a_host_makes_its_key_once_and_for_its_owner_alone(tmp_path, monkeypatch):
    monkeypatch.setattr(layout, "TRANSPORT_KEY", str(tmp_path / "key"))
    assert sealing.host_key() == sealing.host_key()
    assert (tmp_path / "key").stat().st_mode & 0o777 == 0o600
