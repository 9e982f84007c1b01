"""Encryption with the age program. Keys reach it through a pipe."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

from .. import commands, files
from ..errors import Failure

HEADERS = (b"age-encryption.org/", b"-----BEGIN AGE ENCRYPTED FILE-----")


def encrypt(age: str, recipients: Sequence[str], source: Path, target: Path) -> None:
    files.require_space(target.parent, source.stat().st_size, "the encrypted backup")
    _run([age, "--encrypt", "--recipients-file=-"], "\n".join(recipients), source, target, "age cannot encrypt")
    target.chmod(0o600)
    with open(target, "rb") as stream:
        os.fsync(stream.fileno())
    if target.stat().st_size <= source.stat().st_size:
        raise Failure("age wrote less than it was given.")


def decrypt(age: str, identity: str, source: Path, target: Path) -> None:
    """`identity` is the text of an identity file. Failures are clauses for the caller to quote."""
    if not identity.strip():
        raise Failure("it is encrypted, and no age identity was given")
    files.require_space(target.parent, 2 * source.stat().st_size, "the decrypted and unpacked backup")
    try:
        _run([age, "--decrypt", "--identity=-"], identity, source, target, "age cannot decrypt it")
    except Failure as error:
        if "no identity matched" in str(error):
            raise Failure("it was encrypted for other recipients than the given age identity") from None
        if '"-"' in str(error):
            # It could not read the identity, and its own words may quote the key.
            raise Failure("the given age identity is not a private key without a passphrase") from None
        if any(sign in str(error) for sign in ("chunk", "header", "EOF")):
            raise Failure(f"it is truncated or was altered ({error})") from None
        raise


def is_encrypted(path: Path) -> bool:
    with open(path, "rb") as stream:
        return stream.read(64).startswith(HEADERS)


def _run(argv: list[str], keys: str, source: Path, target: Path, failed: str) -> None:
    lines = "".join(f"{line.strip()}\n" for line in keys.lstrip("\ufeff").strip().splitlines())
    done = commands.attempt(
        [*argv, f"--output={target}", str(source.absolute())], stdin=lines, timeout=commands.LONG_SECONDS
    )
    if done.returncode:
        said = done.stderr.strip().partition("\n")[0].removeprefix("age: error: ")
        raise Failure(f"{failed}: {said}")
