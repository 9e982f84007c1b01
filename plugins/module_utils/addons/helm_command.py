"""Run Helm. Values travel on standard input and in nameless files, and are kept out of its complaints."""

from __future__ import annotations

import functools
import json
from collections.abc import Mapping
from contextlib import ExitStack

from .. import commands, files, proxy
from ..apply.kubectl import Kubectl
from ..errors import Failure
from . import hooks, masking, post_renderer
from .order import AddonPlan, Release, Step


@functools.cache
def is_helm_3(program: str) -> bool:
    return commands.run([program, "version", "--short"]).startswith("v3.")


def run(kubectl: Kubectl, order: AddonPlan, *words: str, stdin: str = "", env: Mapping[str, str] | None = None) -> str:
    # The hooks before and those after each get the whole timeout.
    return _call(kubectl, order, *words, env=env)(stdin=stdin, timeout=3 * order.timeout + 60)


def with_values(kubectl: Kubectl, order: AddonPlan, step: Step, release: Release, *words: str) -> str:
    """For the commands that render a chart."""
    try:
        with ExitStack() as stack:
            flags, env = stack.enter_context(post_renderer.offered(kubectl, is_helm_3(order.helm), step))
            paths = [stack.enter_context(files.nameless(each.text)) for each in release.values_files]
            flags += [f"--values={path}" for path in (*paths, "-")]
            values = json.dumps(release.values, ensure_ascii=False)
            if words[0] != "upgrade" or "--dry-run=server" in words:
                return run(kubectl, order, *words, *flags, stdin=values, env=env)
            own = hooks.Hooks(kubectl, step.namespace, release.name, order.timeout)
            try:
                helm = _call(kubectl, order, *words, *flags, hooks.NO_TIMEOUT, env=env)
                return helm(stdin=values, timeout=order.timeout, idle=own.idle)
            except commands.Overdue as overdue:
                raise own.give_up(overdue) from None
    except Failure as error:
        raise Failure(masking.without(set(masking.texts(release.all_values)), str(error), "(a value)")) from None


def _call(kubectl: Kubectl, order: AddonPlan, *words: str, env: Mapping[str, str] | None) -> functools.partial[str]:
    argv = [order.helm, f"--kubeconfig={kubectl.kubeconfig}", *words]
    return functools.partial(commands.run, argv, env={**proxy.environment(), **(env or {})})
