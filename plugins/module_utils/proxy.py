"""The way out of the cluster. Only programs that go there are told of a proxy, so no other traffic can take it."""

from __future__ import annotations

import functools
import http.client
import ipaddress
import json
import os
import ssl
import urllib.parse
import urllib.request
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from . import https, layout, sealing, servers

# For the timers.
PATH = f"{layout.CONFIG}/proxy.env"
CA = servers.CA_FILE
# In place of what could not be sealed: in check mode, a blank host has no key.
WITHHELD = "withheld"
_ordered: dict[str, str] | None = None


def dumps(variables: Mapping[str, str]) -> str:
    """As systemd reads it. No value holds a backslash, or begins or ends with a quote or a space."""
    return "".join(f"{name}={value}\n" for name, value in sorted(variables.items()))


def use(variables: Mapping[str, str]) -> None:
    """A run brings its own: the file may be missing, or out of date."""
    global _ordered
    _ordered = dict(variables)


def take(sealed: str) -> None:
    """The proxy's variables and the site's servers, from a step's order."""
    variables, listed = json.loads(sealing.received(sealed)) if sealed not in ("", WITHHELD) else ({}, [])
    use(variables)
    servers.use([servers.Server(**each) for each in listed])


def environment() -> dict[str, str]:
    if _ordered is not None:
        return _ordered
    lines = Path(PATH).read_text().splitlines() if os.access(PATH, os.R_OK) else []
    return dict(line.split("=", 1) for line in lines)


def is_exempt(host: str, no_proxy: str) -> bool:
    """As Go decides it, which unlike Python knows ranges."""
    for entry in no_proxy.split(","):
        with suppress(ValueError):
            if ipaddress.ip_address(host) in ipaddress.ip_network(entry, strict=False):
                return True
        name = entry.lstrip("*.")
        if entry == "*" or (name and f".{host}".endswith(f".{name}")):
            return True
    return False


class _Tls(urllib.request.HTTPSHandler):
    """Reads the CAs only for a request that needs them, which may be one that a redirect has led to."""

    def __init__(self) -> None:
        # From Python 3.12, HTTPSHandler's own would read them.
        urllib.request.AbstractHTTPHandler.__init__(self)

    def https_open(self, req: urllib.request.Request) -> http.client.HTTPResponse:
        context = _context(environment().get(CA, ""), servers.authorities())
        return self.do_open(http.client.HTTPSConnection, req, context=context)


class _Redirects(urllib.request.HTTPRedirectHandler):
    def http_error_308(self, req: urllib.request.Request, fp: Any, code: int, msg: str, headers: Any) -> Any:
        """Python knows it from 3.11."""
        return self.http_error_307(req, fp, 307, msg, headers)


@functools.cache
def _context(proxy_ca: str, trusted: str) -> ssl.SSLContext:
    context = ssl.create_default_context()
    if proxy_ca:
        context.load_verify_locations(proxy_ca)
    if trusted:
        context.load_verify_locations(cadata=trusted)
        # As Helm and containerd do, which take an intermediate alone.
        context.verify_flags = ssl.VerifyFlags(https.PARTIAL_CHAIN)
    return context


def opener() -> urllib.request.OpenerDirector:
    variables, handlers = environment(), [servers.Logins(), _Tls(), _Redirects()]
    if not variables:
        return urllib.request.build_opener(*handlers)

    class Handler(urllib.request.ProxyHandler):
        def proxy_open(self, req: urllib.request.Request, proxy: str, type: str) -> Any:
            target = urllib.parse.urlsplit(req.full_url)
            direct = any(is_exempt(each or "", variables["no_proxy"]) for each in (target.hostname, target.netloc))
            return None if direct else super().proxy_open(req, proxy, type)

    proxies = {scheme: variables[name] for scheme in ("http", "https") if (name := f"{scheme}_proxy") in variables}
    return urllib.request.build_opener(Handler(proxies), *handlers)
