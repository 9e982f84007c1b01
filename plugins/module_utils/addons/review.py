"""The objects that an order stands for, without what may be secret. Needs no cluster, and leaves nothing behind."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from .. import proxy, servers
from ..apply.kubectl import Kubectl
from ..apply.objects import Object
from ..errors import Failure
from ..host import binaries
from ..host.part import Download
from . import helm, masking, sources
from .order import AddonPlan, Step
from .runner import CACHE, SIDE_BY_SIDE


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
        values = step.release.all_values if step.release else []
        secrets = {*masking.texts(values)} - {*masking.texts(step.preset)}
        return [masking.masked(item, secrets) for _, item in found]

    steps = [step for step in order.steps if step.state == "present"]
    names = [f"{step.name}.{step.namespace}.release" if step.release else step.name for step in steps]
    with ThreadPoolExecutor(SIDE_BY_SIDE) as pool:
        return dict(zip(names, pool.map(resolved, steps)))


@contextmanager
def equipped(order: AddonPlan, downloads: Mapping[str, Download]) -> Iterator[AddonPlan]:
    """With `kubectl` and `helm`, which a host that lacks them gets for the time being."""
    proxy.use(order.proxy)
    servers.use(order.servers)
    with ExitStack() as stack:
        programs: dict[str, Any] = {name: stack.enter_context(binaries.borrowed(at)) for name, at in downloads.items()}
        yield replace(order, **programs)
