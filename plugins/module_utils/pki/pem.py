"""The blocks of a PEM file, for hosts without `cryptography` and for steps that are to be quick."""

from __future__ import annotations

import base64
import hashlib
import re

CERTIFICATE, PUBLIC_KEY, PRIVATE_KEY = "CERTIFICATE", "PUBLIC KEY", "PRIVATE KEY"


def blocks(text: str, kind: str) -> list[str]:
    return [
        f"{block}\n" for block in re.findall(rf"-----BEGIN [A-Z ]*{kind}-----[^-]*-----END [A-Z ]*{kind}-----", text)
    ]


def fingerprint(block: str) -> str:
    return hashlib.sha256(base64.b64decode(block.split("-----")[2])).hexdigest()
