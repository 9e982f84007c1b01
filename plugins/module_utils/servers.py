"""The site's own servers of files, charts and images: their logins, and the CAs of their certificates."""

from __future__ import annotations

import base64
import json
import os
import tempfile
import urllib.request
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from . import files

# Go reads the system's directories of CAs besides this file.
CA_FILE = "SSL_CERT_FILE"
PORTS = {"http": 80, "https": 443}
# Docker's clients keep the login of Docker Hub under a name of its own.
HUB, HUB_NAMES = "https://index.docker.io/v1/", ("docker.io", "index.docker.io", "registry-1.docker.io")


@dataclass(frozen=True)
class Server:
    url: str
    username: str = ""
    password: str = field(default="", repr=False)
    # In PEM.
    ca: str = ""

    def covers(self, url: str) -> bool:
        return _origin(url) == _origin(self.url) and f"{urlsplit(url).path}/".startswith(f"{urlsplit(self.url).path}/")

    @property
    def basic(self) -> str:
        return base64.b64encode(f"{self.username}:{self.password}".encode()).decode()


# None where no inventory has a say, as in kube_apply.
_known: Sequence[Server] | None = None
_mirror = ""


def use(servers: Sequence[Server], mirror: str = "") -> None:
    """For this process. No file on a host holds them. `mirror` is only for advice."""
    global _known, _mirror
    _known, _mirror = servers, mirror


def through(mirror: str, url: str, own: Sequence[Server]) -> str:
    """Where to ask for a file. A mirror stands in neither for its own host nor for the site's servers."""
    if not mirror or urlsplit(url).hostname == urlsplit(mirror).hostname or any(each.covers(url) for each in own):
        return url
    return f"{mirror}/{url.partition('://')[2]}"


def authorities() -> str:
    return "".join(dict.fromkeys(server.ca for server in _known or ()))


def is_listed(url: str) -> bool:
    return any(server.covers(url) for server in _known or ())


def login(url: str) -> Server | None:
    """The entry with the longest path that has one."""
    fitting = (server for server in _known or () if server.username and server.covers(url))
    return max(fitting, key=lambda server: len(urlsplit(server.url).path), default=None)


def is_mirrored(url: str) -> bool:
    return bool(_mirror) and url.startswith(f"{_mirror}/")


def remedy(url: str, is_untrusted: bool) -> str:
    """For a server that is not trusted, or does not let us in."""
    if _known is None:
        return ""
    if is_untrusted:
        return " If a CA of your own has signed its certificate, give that in download_servers."
    found = login(url)
    return f" Check the login of {found.url} in download_servers." if found else " Give its login in download_servers."


class Logins(urllib.request.BaseHandler):
    """Asked anew after each redirect, so a login goes only to the server that it is for."""

    def http_request(self, request: urllib.request.Request) -> urllib.request.Request:
        if found := login(request.full_url):
            request.add_unredirected_header("Authorization", f"Basic {found.basic}")
        return request

    https_request = http_request


def registry_url(reference: str) -> str:
    """Of host/path:tag. A registry speaks TLS unless it is listed with http://."""
    host, _, path = reference.partition("/")
    rest = f"{host}/{path.partition('@')[0].partition(':')[0]}"
    return f"http://{rest}" if is_listed(f"http://{rest}") and not is_listed(f"https://{rest}") else f"https://{rest}"


@contextmanager
def registry_environment(url: str, environment: Mapping[str, str]) -> Iterator[dict[str, str]]:
    """`environment`, and what Helm or crane needs for that registry. Without a login of ours they use their own."""
    found = dict(environment)
    with ExitStack() as stack:
        if trusted := authorities():
            others = found.get(CA_FILE) or os.environ.get(CA_FILE, "")
            text = Path(others).read_text(errors="replace") if os.path.isfile(others) else ""
            found[CA_FILE] = stack.enter_context(files.nameless(f"{trusted}{text}"))
        if server := login(url):
            host = urlsplit(url).netloc
            config = json.dumps({"auths": {HUB if host in HUB_NAMES else host: {"auth": server.basic}}})
            directory = stack.enter_context(tempfile.TemporaryDirectory(prefix="keelson-"))
            os.symlink(stack.enter_context(files.nameless(config)), f"{directory}/config.json")
            found.update(DOCKER_CONFIG=directory, HELM_REGISTRY_CONFIG=f"{directory}/config.json")
        yield found


def _origin(url: str) -> tuple[str, str]:
    parts = urlsplit(url)
    return parts.scheme, parts.netloc.lower().removesuffix(f":{PORTS.get(parts.scheme)}")
