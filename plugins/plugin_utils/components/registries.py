"""Where containerd pulls images from. It reads these files at each pull, so a change restarts nothing."""

from __future__ import annotations

import hashlib
from typing import Any

from ...module_utils import layout
from ...module_utils.host.part import File
from ..settings.downloads import IMAGE_REPOSITORIES, RegistrySettings
from . import formats

DIRECTORY = layout.CONTAINERD_REGISTRIES
DEFAULT = "_default"
HUB = {"docker.io": "registry-1.docker.io"}
Mirror = dict[str, Any]


def files(settings: RegistrySettings) -> list[File]:
    found = []
    for prefix, (server, mirrors) in sorted(_routes(settings).items()):
        folder = f"{DIRECTORY}/{prefix}"
        authorities = {ca for each in (server, *mirrors) for ca in each.get("ca", ()) if isinstance(ca, bytes)}
        found += [formats.file(_path(folder, ca), ca) for ca in sorted(authorities)]
        # One by one, as their order counts.
        tables = [formats.as_toml({"server": server["host"], **_options(folder, server)} if server else {})]
        tables += [formats.as_toml(_options(folder, each), ["host", each["host"]]) for each in mirrors]
        secret = any("header" in each for each in (server, *mirrors))
        text = formats.NOTICE + "".join(tables)
        found.append(formats.file(f"{folder}/hosts.toml", text, 0o600 if secret else 0o644, secret=secret))
    return found


def logins(settings: RegistrySettings) -> dict[str, Any]:
    """For containerd's own configuration. Docker Hub is asked under another name."""
    return {
        HUB.get(each["registry"], each["registry"]): {
            "auth": {"username": each["username"], "password": each["password"]}
        }
        for each in settings.containerd_registry_auth
    }


def _routes(settings: RegistrySettings) -> dict[str, tuple[Mirror, list[Mirror]]]:
    """By registry: the server that is tried last, if it is not the registry itself, and those tried before."""
    given = {entry["prefix"]: entry for entry in settings.containerd_registries_mirrors}
    routes: dict[str, tuple[Mirror, list[Mirror]]] = {}
    # As the server, so that a miss is not tried upstream.
    usual: Mirror = {"host": settings.registry_mirror} if settings.registry_mirror else {}
    if usual:
        routes[DEFAULT] = (usual, [usual | {"capabilities": ["pull", "resolve"]}])
    for registry, name in IMAGE_REPOSITORIES.items():
        host, _, path = getattr(settings, name).partition("/")
        if (host, path) != (registry, ""):
            *first, last = (_below(way, path) for way in _ways_to(host, given))
            routes[registry] = (last, first)
    for prefix, entry in given.items():
        server = {"host": entry["server"]} if "server" in entry else routes.get(prefix, (usual, []))[0]
        routes[prefix] = (server, entry.get("mirrors", []))
    return routes


def _ways_to(host: str, given: dict[str, Mirror]) -> list[Mirror]:
    entry = given.get(host) or given.get(DEFAULT, {})
    mirrors, server = entry.get("mirrors", []), entry.get("server")
    # A registry's own mirrors stand for it, since that is where its CA is given.
    if host in given and mirrors and not server:
        return list(mirrors)
    return [*mirrors, {"host": server or f"https://{host}"}]


def _below(way: Mirror, path: str) -> Mirror:
    root = way["host"] if way.get("override_path") else f"{way['host']}/v2"
    return {**way, "host": f"{root}/{path}".rstrip("/"), "override_path": True}


def _options(folder: str, mirror: Mirror) -> dict[str, Any]:
    options = {name: value for name, value in mirror.items() if name != "host"}
    return options | ({"ca": [_path(folder, ca) for ca in mirror["ca"]]} if "ca" in mirror else {})


def _path(folder: str, ca: bytes | str) -> str:
    return ca if isinstance(ca, str) else f"{folder}/ca-{hashlib.sha256(ca).hexdigest()[:12]}.pem"
