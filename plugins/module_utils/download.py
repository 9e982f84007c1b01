"""Verified downloads."""

from __future__ import annotations

import hashlib
import http.client
import io
import re
import ssl
import time
import urllib.error
from typing import IO

from . import proxy, servers
from .errors import Failure
from .files import CHUNK

ATTEMPTS = 3
SILENCE_SECONDS = 20
DEADLINE_SECONDS = 1800
LARGEST_PROGRAM = 2 << 30
LARGEST_TEXT = 64 << 20


class WrongChecksum(Failure):
    pass


def save(url: str, stream: IO[bytes], sha256: str | None, limit: int = LARGEST_PROGRAM) -> None:
    """Write what `url` holds to `stream`, trying again after errors that may pass."""
    for attempt in range(1, ATTEMPTS + 1):
        stream.seek(0)
        stream.truncate()
        try:
            found = _transfer(url, stream, limit)
            break
        except (OSError, ValueError, http.client.HTTPException) as error:
            refused = isinstance(error, urllib.error.HTTPError) and error.code < 500 and error.code != 429
            if refused or isinstance(_cause(error), ValueError) or attempt == ATTEMPTS:
                raise Failure(_cannot(url, error)) from None
            time.sleep(attempt / 2)
    if sha256 and found != sha256.lower():
        raise WrongChecksum(f"{shown(url)} has the checksum {found}, not {sha256.lower()}.")


def obstacle(url: str) -> str:
    """What would stop a download from beginning, or nothing."""
    try:
        proxy.opener().open(url, timeout=SILENCE_SECONDS).close()
    except (OSError, ValueError, http.client.HTTPException) as error:
        return _cannot(url, error)
    return ""


def read(url: str, sha256: str | None = None) -> bytes:
    """A manifest or a checksum list."""
    stream = io.BytesIO()
    save(url, stream, sha256, LARGEST_TEXT)
    return stream.getvalue()


def published_checksum(url: str, name: str) -> str:
    """The digest for the file `name`, from a list of digest and name pairs or from a digest alone."""
    text = read(url).decode(errors="replace")
    for digest, listed in re.findall(r"^([0-9a-fA-F]{64})(?:[ \t]+\*?(\S+))?\s*$", text, re.MULTILINE):
        if not listed or listed.rpartition("/")[2] == name:
            return str(digest).lower()
    raise Failure(f"{shown(url)} lists no checksum for {name}.")


def shown(url: str) -> str:
    """A URL without the credentials that it may carry."""
    return re.sub(r"(?<=//)[^/@]*@|\?.*", "", url)


def _cannot(url: str, error: Exception) -> str:
    cause, remedy = _cause(error), ""
    if isinstance(cause, ssl.SSLCertVerificationError):
        remedy = servers.remedy(url, is_untrusted=True)
    elif isinstance(cause, urllib.error.HTTPError) and cause.code in (401, 403):
        led = "" if cause.filename == url else f" It led to {shown(cause.filename)}."
        remedy = led + servers.remedy(cause.filename, is_untrusted=False)
    elif isinstance(cause, urllib.error.HTTPError) and cause.code == 404 and servers.is_mirrored(url):
        remedy = " That is download_mirror. To have a server of your own asked directly, list it in download_servers."
    return f"Cannot download {shown(url)}: {cause}.{remedy}"


def _cause(error: Exception) -> object:
    is_wrapper = isinstance(error, urllib.error.URLError) and not isinstance(error, urllib.error.HTTPError)
    return error.args[0] if is_wrapper else error


def _transfer(url: str, stream: IO[bytes], limit: int) -> str:
    digest, deadline = hashlib.sha256(), time.monotonic() + DEADLINE_SECONDS
    with proxy.opener().open(url, timeout=SILENCE_SECONDS) as response:
        announced = int(response.headers.get("Content-Length") or 0)
        while announced <= limit and stream.tell() <= limit and (chunk := response.read1(CHUNK)):
            if time.monotonic() > deadline:
                raise Failure(f"Waited {DEADLINE_SECONDS} s for {shown(url)}, and got {stream.tell()} bytes of it.")
            digest.update(chunk)
            stream.write(chunk)
    if max(announced, stream.tell()) > limit:
        raise Failure(f"{shown(url)} is larger than the limit of {limit >> 20} MiB.")
    if stream.tell() < announced:
        raise ConnectionError(f"the transfer ended after {stream.tell()} of {announced} bytes")
    return digest.hexdigest()
