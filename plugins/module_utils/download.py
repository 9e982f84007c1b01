"""Verified downloads."""

from __future__ import annotations

import email.utils
import errno
import hashlib
import http.client
import io
import random
import re
import socket
import ssl
import time
import urllib.error
import urllib.request
from collections.abc import Callable
from contextlib import suppress
from typing import IO, Any

from . import proxy, servers, waiting
from .errors import Failure
from .files import CHUNK

# Some servers bar Python's own.
USER_AGENT = "keelson.k8s"
SILENCE_SECONDS = 30
# Without a byte more than before. A download that gets on has no deadline.
PATIENCE_SECONDS = 120
# An address that turns the first connection away is more likely wrong than restarting.
CLOSED_SECONDS = 3
LONGEST_PAUSE, LONGEST_ASKED_PAUSE = 30, 900
PROGRAM_PAUSES = (5, 10, 15, 30, 30, 30)
LARGEST_PROGRAM = 2 << 30
LARGEST_TEXT = 64 << 20
ERRORS = (OSError, ValueError, http.client.HTTPException)
PASSING_STATUSES = (408, 425, 429, 500, 502, 503, 504, *range(520, 525))
CLOSED = (errno.ECONNREFUSED, errno.ENETUNREACH)
BROKEN = (
    *(ConnectionError, TimeoutError, socket.timeout, socket.gaierror, ssl.SSLEOFError, ssl.SSLZeroReturnError),
    *(http.client.IncompleteRead, http.client.BadStatusLine),
)

# As Helm and crane say the like.
PASSING_WORDS = re.compile(
    r"(?i)status code:? (408|429|50[0234])|too ?many ?requests|unexpected EOF|connection reset|i/o timeout"
    r"|TLS handshake timeout|server misbehaving|temporary failure in name resolution"
)


class WrongChecksum(Failure):
    pass


class _Attempts:
    """Tries again after errors that may pass, for as long as the attempts get further."""

    def __init__(self, url: str) -> None:
        self.url = url
        self._furthest = self._failures = 0
        self._wasted, self._heard = 0.0, time.monotonic()
        self._has_met_server = False

    def make(self, attempt: Callable[[], object], tell: Callable[[str], None]) -> None:
        while True:
            try:
                attempt()
                return
            except ERRORS as error:
                pause = self._pause_after(error)
                tell(f"{_cannot(self.url, error)} Trying again.")
            time.sleep(pause)
            self._wasted, self._heard = self._wasted + pause, time.monotonic()

    def reached(self, position: int) -> None:
        self._heard, self._has_met_server = time.monotonic(), True
        if position > self._furthest:
            self._furthest, self._failures, self._wasted = position, 0, 0.0

    def _pause_after(self, error: Exception) -> float:
        cause = _cause(error)
        if not (self.url.lower().startswith("http") and _may_pass(cause)):
            raise Failure(_cannot(self.url, error)) from None
        self._wasted, self._failures = self._wasted + time.monotonic() - self._heard, self._failures + 1
        self._has_met_server |= getattr(cause, "errno", None) not in CLOSED
        if self._wasted >= (patience := PATIENCE_SECONDS if self._has_met_server else CLOSED_SECONDS):
            got = f", after {self._furthest} bytes" if self._furthest else ""
            # Not the seconds that it took, so that all hosts say the same.
            tried = f"Tried for {patience:.0f} s without progress{got}."
            raise Failure(f"{_cannot(self.url, error)} {tried}") from None
        if (asked := _asked_pause(cause)) > LONGEST_ASKED_PAUSE:
            raise Failure(f"{_cannot(self.url, error)} The server asks for a pause of {asked:.0f} s.") from None
        # Hosts that were turned away together do not come back together.
        return max(asked, min(2.0 ** min(self._failures - 2, 10), LONGEST_PAUSE) * random.uniform(0.5, 1))


def save(url: str, stream: IO[bytes], sha256: str | None, limit: int = LARGEST_PROGRAM) -> None:
    """Write what `url` holds to `stream`."""
    attempts, digest = _Attempts(url), hashlib.sha256()

    def transfer() -> None:
        nonlocal digest
        # Only a checksum would show that the file has changed between two pieces.
        with _open(url, stream.tell() if sha256 else 0) as response:
            if not response.headers.get("Content-Range", "").startswith(f"bytes {stream.tell()}-"):
                digest = hashlib.sha256()
                stream.seek(0)
                stream.truncate()
            attempts.reached(stream.tell())
            size = stream.tell() + int(response.headers.get("Content-Length") or 0)
            while size <= limit and stream.tell() <= limit and (chunk := response.read1(CHUNK)):
                digest.update(chunk)
                stream.write(chunk)
                attempts.reached(stream.tell())
                tell(f"Downloading {shown(url)}: {stream.tell() >> 20} of {size >> 20 or '?'} MiB.")
        if max(size, stream.tell()) > limit:
            raise Failure(f"{shown(url)} is larger than the limit of {limit >> 20} MiB.")
        if stream.tell() < size:
            raise ConnectionError(f"the transfer ended after {stream.tell()} of {size} bytes")

    with waiting.news() as tell:
        attempts.make(transfer, tell)
    if sha256 and digest.hexdigest() != sha256.lower():
        raise WrongChecksum(f"{shown(url)} has the checksum {digest.hexdigest()}, not {sha256.lower()}.")


def obstacle(url: str) -> str:
    """What would stop a download from beginning, or nothing."""

    def knock() -> None:
        try:
            _open(url, last="0").close()
        except urllib.error.HTTPError as error:
            # The server is there, and asking again would only use up its allowance.
            if error.code != 429:
                raise

    try:
        with waiting.news() as tell:
            _Attempts(url).make(knock, tell)
    except Failure as error:
        return str(error)
    return ""


def by_program(name: str, pull: Callable[[], object]) -> None:
    """Helm and crane give a busy registry only seconds."""
    pauses = list(PROGRAM_PAUSES)
    with waiting.news() as tell:
        while True:
            try:
                pull()
                return
            except Failure as error:
                if not (pauses and PASSING_WORDS.search(str(error))):
                    raise
                tell(f"Cannot pull {name}: {error} Trying again.")
            time.sleep(pauses.pop(0))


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


def _open(url: str, offset: int = 0, last: str = "") -> Any:
    headers = {"User-Agent": USER_AGENT, **({"Range": f"bytes={offset}-{last}"} if offset or last else {})}
    try:
        return proxy.opener().open(urllib.request.Request(url, headers=headers), timeout=SILENCE_SECONDS)
    except urllib.error.HTTPError as error:
        if (offset or last) and error.code == 416:
            return _open(url)
        raise


def _may_pass(cause: object) -> bool:
    if isinstance(cause, urllib.error.HTTPError):
        return cause.code in PASSING_STATUSES
    if tunnel := re.match(r"Tunnel connection failed: (\d+)", str(cause)):
        return int(tunnel[1]) in PASSING_STATUSES
    return isinstance(cause, BROKEN) or getattr(cause, "errno", None) in (*CLOSED, errno.EHOSTUNREACH)


def _asked_pause(cause: object) -> float:
    """Retry-After gives seconds, or a date by the server's clock."""
    if isinstance(cause, urllib.error.HTTPError) and (asked := cause.headers.get("Retry-After", "").strip()):
        with suppress(ValueError, TypeError):
            if asked.isdigit():
                return float(asked)
            now = cause.headers.get("Date") or email.utils.formatdate(usegmt=True)
            return (email.utils.parsedate_to_datetime(asked) - email.utils.parsedate_to_datetime(now)).total_seconds()
    return 0
