"""The cluster's keys, by their names in layout.CLUSTER_KEYS, and which of them a restore uses."""

from __future__ import annotations

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .. import files, layout
from ..errors import Failure
from ..pki import rings

ENCRYPTION = "encryption.yaml"
# The directory in an opened backup with those that the restore uses.
CHOSEN = "chosen-keys"


def read(directory: str | Path) -> dict[str, bytes]:
    """Those that are there."""
    paths = {name: Path(directory, name) for name in layout.CLUSTER_KEYS}
    return {name: path.read_bytes() for name, path in paths.items() if path.is_file() and path.stat().st_size}


def sound(keys: Mapping[str, bytes]) -> dict[str, bytes]:
    """A damaged key counts as missing."""
    return {
        name: keys[name] for name in rings.sound({name: data.decode(errors="replace") for name, data in keys.items()})
    }


def write(directory: Path, keys: Mapping[str, bytes]) -> None:
    files.make_directory(directory, 0o700)
    for name, data in keys.items():
        files.write(directory / name, data, 0o600)


def missing(keys: Mapping[str, bytes]) -> list[str]:
    return [name for name in layout.CLUSTER_KEYS if name not in keys]


def choose(present: Mapping[str, bytes], backed_up: Mapping[str, bytes]) -> dict[str, bytes]:
    """Keep each pair that survives whole, as the backup's may have been rotated out. Keep all encryption keys."""
    chosen = {}
    for name in layout.CLUSTER_KEYS:
        pair = [other for other in layout.CLUSTER_KEYS if Path(other).with_suffix("") == Path(name).with_suffix("")]
        source = present if all(half in present for half in pair) else backed_up
        if name in source:
            chosen[name] = source[name]
    if missing(chosen):
        lack = "The backup's copy is damaged" if backed_up else "A bare snapshot holds no keys"
        raise Failure(
            f"{lack}, and this host lacks {', '.join(missing(chosen))}. "
            f"Restore a sound backup's .tar, or put the cluster's keys back in {layout.KUBERNETES}."
        )
    if ENCRYPTION in present and ENCRYPTION in backed_up:
        chosen[ENCRYPTION] = merge_encryption(present[ENCRYPTION], backed_up[ENCRYPTION])
    return chosen


def merge_encryption(present: bytes, backed_up: bytes) -> bytes:
    """The present configuration, which goes on writing with its first key, able to read with the backup's too."""
    config, keys = _secretbox(present, "The host's")
    known = {key["name"]: key["secret"] for key in keys}
    count = len(keys)
    for key in _secretbox(backed_up, "The backup's")[1]:
        if key["name"] not in known:
            keys.append(key)
        elif known[key["name"]] != key["secret"]:
            raise Failure(
                f"The host and the backup hold different encryption keys named {key['name']}. "
                f"To restore with the backup's alone, move {layout.ENCRYPTION_CONFIG} away on each host."
            )
    return present if len(keys) == count else json.dumps(config, indent=1).encode() + b"\n"


def _secretbox(data: bytes, whose: str) -> tuple[dict[str, Any], list[dict[str, str]]]:
    """The configuration, and the list of keys within it."""
    try:
        config = json.loads(data)
        (secrets,) = (each for each in config["resources"] if "secrets" in each["resources"])
        (keys,) = (provider["secretbox"]["keys"] for provider in secrets["providers"] if "secretbox" in provider)
        if all(isinstance(key["name"], str) and key["secret"] for key in keys):
            return config, keys
    except (ValueError, KeyError, TypeError):
        pass
    raise Failure(
        f"{whose} {ENCRYPTION} is not a JSON EncryptionConfiguration with one secretbox provider for Secrets."
    )
