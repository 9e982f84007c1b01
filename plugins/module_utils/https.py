"""One request on a fresh connection, past any proxy that the environment names."""

from __future__ import annotations

import http.client
import ssl
import urllib.parse

from .waiting import NotYet

# ssl has a name for it from Python 3.10.
PARTIAL_CHAIN = 0x80000


def request(
    url: str,
    ca: str = "",
    client: str = "",
    *,
    method: str = "GET",
    body: bytes | None = None,
    headers: dict[str, str] | None = None,
    timeout: float = 3,
) -> tuple[int, bytes]:
    """Status and body. `client` is a path without .crt and .key, or a .pem file that holds both."""
    target = urllib.parse.urlsplit(url)
    try:
        connection = http.client.HTTPConnection(target.netloc, timeout=timeout)
        if target.scheme == "https":
            context = ssl.create_default_context(cafile=ca)
            # As Go does: the cluster's CA may be an intermediate of the operator's, and is trusted alone.
            context.verify_flags = ssl.VerifyFlags(PARTIAL_CHAIN)
            if client.endswith(".pem"):
                context.load_cert_chain(client)
            elif client:
                context.load_cert_chain(f"{client}.crt", f"{client}.key")
            connection = http.client.HTTPSConnection(target.netloc, timeout=timeout, context=context)
        try:
            connection.request(method, f"{target.path}?{target.query}".rstrip("?"), body, headers or {})
            response = connection.getresponse()
            return response.status, response.read()
        finally:
            connection.close()
    except (OSError, http.client.HTTPException) as error:
        raise NotYet(f"{url}: {error}") from None
