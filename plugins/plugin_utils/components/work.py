"""What a part needs on its host, from how it was found."""

from __future__ import annotations

import base64
import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from enum import IntEnum
from typing import Any

from ...module_utils import sealing
from ...module_utils.host.convergence import Convergence
from ...module_utils.host.part import File, Part, digest_of
from ...module_utils.host.trials import Trial
from ...module_utils.proxy import WITHHELD
from ..cluster.spec import Host
from . import containerd, proxy
from .node import KUBELET_CONFIG


class Need(IntEnum):
    NOTHING = 0
    # It does not run, or what changes does not disturb it: all hosts at once.
    START = 1
    # It runs and has to be restarted or mended: one host at a time.
    ROLL = 2


def need(host: Host, parts: Sequence[Part]) -> Need:
    return max(needs(host, parts).values(), default=Need.NOTHING)


def needs(host: Host, parts: Sequence[Part]) -> dict[str, Need]:
    digests = digests_of(parts)
    return {part.name: _need(host, part, digests) for part in parts}


def digests_of(parts: Sequence[Part]) -> dict[str, str]:
    """Of all their files, as a service may watch those of another part."""
    return {file.path: file.digest for part in parts for file in part.files}


def outdated(host: Host, part: Part, digests: Mapping[str, str]) -> list[str]:
    """The watched files that are to be other than its process has read."""
    watched, read = part.service.watch if part.service else (), host.part(part.name).started_from
    return [path for path in watched if path in digests and read.get(path) != digests[path]]


def reissues(host: Host, part: Part) -> bool:
    state = host.part(part.name)
    return state.certificates_due or state.certificates_digest != digest_of(part.certificates)


def _need(host: Host, part: Part, digests: Mapping[str, str]) -> Need:
    state, service = host.part(part.name), part.service
    if service and not state.running:
        return Need.START
    reissue = reissues(host, part)
    if service and (outdated(host, part, digests) or reissue or state.stale or not state.healthy):
        return Need.START if service.gentle else Need.ROLL
    differs = state.digest != part.digest() or state.drift or reissue or not is_staged(host, part)
    return Need.START if differs else Need.NOTHING


def is_staged(host: Host, part: Part) -> bool:
    fetched = host.observation.binaries if host.observation else ()
    return all(path in fetched for download in part.downloads for path in download.paths)


def is_healthy(host: Host, parts: Sequence[Part]) -> bool:
    return all(host.part(part.name).healthy for part in parts if part.service)


def staging(host: Host, parts: Sequence[Part]) -> dict[str, Any] | None:
    due = [part for part in parts if not is_staged(host, part)]
    downloads = [Part(part.name, downloads=part.downloads) for part in due]
    # A new version is tried as it is downloaded, before anything is disturbed.
    return converging(host, [], staged=downloads, trials=_trials(host, due)) if due else None


def staging_of(host: Host, parts: Sequence[Part]) -> dict[str, Any]:
    return converging(host, [], staged=list(parts))


def converging(host: Host, parts: Sequence[Part], passes: Sequence[File] = (), **safeguards: Any) -> dict[str, Any]:
    """`safeguards` has the fields of the order that make a restart safe."""
    sealed = [replace(part, files=[_sealed(host, file) for file in part.files]) for part in parts]
    tokens = [_sealed(host, file) for file in passes]
    safeguards.setdefault("trials", _trials(host, [part for part in parts if outdated(host, part, digests_of([part]))]))
    timeout = host.settings.kube_wait_timeout
    order = Convergence(timeout, parts=sealed, passes=tokens, proxy=sealed_proxy(host), **safeguards)
    # Many times faster than asdict.
    return dict(json.loads(json.dumps(order, default=vars)))


def _trials(host: Host, parts: Sequence[Part]) -> list[Trial]:
    found, settings = [], host.settings
    for part in parts:
        if part.name == "kubelet" and settings.kubelet_config_extra_args:
            config = next(file for file in part.files if file.path == KUBELET_CONFIG)
        elif part.name == "containerd" and settings.containerd_extra_config:
            config = containerd.alone(settings.containerd_extra_config)
        else:
            continue
        program = next(path for each in part.downloads for path in each.paths if path.endswith(f"/{part.name}"))
        found.append(Trial(program, _sealed(host, config)))
    return found


def sealed_proxy(host: Host) -> str:
    """The host's way out: its proxy, and the site's servers. Either may hold a password."""
    servers = [] if host.settings.bundle_dir else host.settings.download_servers
    way = [proxy.variables(host), servers]
    return (seal(host, json.dumps(way).encode()) or WITHHELD) if any(way) else ""


def seal(host: Host, data: bytes) -> str:
    """A blank host has no key in check mode, and no use for the secret then."""
    return sealing.seal(data, host.seen.transport_key) if host.seen.transport_key else ""


def _sealed(host: Host, file: File) -> File:
    return replace(file, data=seal(host, base64.b64decode(file.data))) if file.secret else file
