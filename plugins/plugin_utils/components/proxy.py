"""The variables that tell a program of the proxy."""

from __future__ import annotations

from ...module_utils import proxy
from ...module_utils.host.part import File
from ..cluster.spec import Host
from . import formats


def variables(host: Host) -> dict[str, str]:
    """They name no other host, so a new node restarts nothing."""
    settings = host.settings
    proxies = {name: url for name in ("http_proxy", "https_proxy") if (url := getattr(settings, name))}
    if not proxies:
        return {}
    own = ["localhost", "127.0.0.0/8", "::1", host.node_name, host.address, host.address6]
    inside = [*settings.pod_ranges, *settings.service_ranges, ".svc", f".{settings.dns_domain}"]
    direct = dict.fromkeys(filter(None, (*own, *inside, *settings.no_proxy, *settings.additional_no_proxy)))
    found = {**proxies, "no_proxy": ",".join(direct)}
    trusted = {proxy.CA: settings.https_proxy_cert_file} if settings.https_proxy_cert_file else {}
    return {**found, **{name.upper(): value for name, value in found.items()}, **trusted}


def files(host: Host, path: str) -> list[File]:
    found = variables(host)
    return [formats.file(path, proxy.dumps(found), 0o600, secret=True)] if found else []
