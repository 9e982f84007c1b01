"""The objects that an order stands for, without what may be secret. Needs no cluster, and leaves nothing behind."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Collection, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from .. import proxy
from ..apply import edits
from ..apply.kubectl import Kubectl
from ..apply.objects import Object
from ..errors import Failure
from ..host import binaries
from ..host.part import Download
from . import helm, masking, sources
from .order import AddonPlan, Step
from .runner import CACHE, SIDE_BY_SIDE

HIDDEN = "(hidden)"
# A digest gives a short password away.
DIGESTS = (edits.DIGEST, "checksum/")


def manifests(order: AddonPlan, cache: str = CACHE) -> dict[str, list[Object]]:
    """By the name of a file to hold them."""
    kubectl = Kubectl(order.kubectl, os.devnull)

    def resolved(step: Step) -> list[Object]:
        try:
            found = (
                helm.objects(kubectl, order, step)
                if step.release
                else sources.objects(kubectl, step, Path(cache), check=True)
            )
        except Failure as error:
            raise Failure(f"{step.title}: {error}") from None
        secrets = {*masking.texts(step.release.values)} - {*masking.texts(step.preset)} if step.release else set()
        return [_masked(item, secrets) for _, item in found]

    steps = [step for step in order.steps if step.state == "present"]
    names = [f"{step.name}.{step.namespace}.release" if step.release else step.name for step in steps]
    with ThreadPoolExecutor(SIDE_BY_SIDE) as pool:
        return dict(zip(names, pool.map(resolved, steps)))


@contextmanager
def equipped(order: AddonPlan, downloads: Mapping[str, Download]) -> Iterator[AddonPlan]:
    """With `kubectl` and `helm`, which a host that lacks them gets for the time being."""
    proxy.use(order.proxy)
    with ExitStack() as stack:
        programs: dict[str, Any] = {}
        for name, download in downloads.items():
            if not binaries.is_staged(download):
                # Where programs lie, as /tmp may forbid running them.
                parent = next((each for each in Path(download.directory).parents if each.is_dir()), Path("/"))
                scratch = stack.enter_context(tempfile.TemporaryDirectory(prefix=".keelson-", dir=parent))
                download = replace(download, directory=scratch)
                binaries.stage(download)
            programs[name] = download.paths[0]
        yield replace(order, **programs)


def _masked(value: Any, secrets: Collection[str]) -> Any:
    if isinstance(value, str):
        return masking.without(secrets, value, HIDDEN)
    if isinstance(value, list):
        return [_masked(inner, secrets) for inner in value]
    if not isinstance(value, dict):
        return value
    masked: Object = {
        name: HIDDEN if name.startswith(DIGESTS) else _masked(inner, secrets) for name, inner in value.items()
    }
    if value.get("kind") == "Secret":
        masked.update({name: _keys_only(value[name]) for name in ("data", "stringData") if name in value})
        if isinstance(value.get("metadata"), dict) and "annotations" in value["metadata"]:
            # Tools keep whole copies of an object there.
            masked["metadata"]["annotations"] = _keys_only(value["metadata"]["annotations"])
    return masked


def _keys_only(value: Any) -> Any:
    return dict.fromkeys(value, HIDDEN) if isinstance(value, dict) else HIDDEN
