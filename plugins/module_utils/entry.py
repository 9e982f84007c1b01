"""What every module does with its one call."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from typing import Any, Protocol

from . import decoder, waiting
from .errors import Failure
from .host import lock
from .host.changes import Changes, one_at_a_time

# Of every module that carries out steps. plugins/doc_fragments/_step.py describes them.
STEP_OPTIONS = {
    "function": {"type": "str", "required": True},
    "order": {"type": "dict", "required": True},
    "progress_file": {"type": "str", "default": ""},
}
# Takes the host's order and its Changes. What it returns is added to the result.
StepFunction = Callable[..., Any]

# The API server names the webhook, but not where it is configured. Any step that writes can meet one.
WEBHOOK = re.compile(r"(failed calling|admission) webhook")
WEBHOOK_ADVICE = (
    "\nAn admission webhook stands in the way. Mend it or take it away, and run again. To find it: "
    "kubectl get validatingwebhookconfigurations,mutatingwebhookconfigurations"
)


class Module(Protocol):
    params: Any
    check_mode: bool
    _diff: bool

    def exit_json(self, **kwargs: Any) -> Any: ...

    def fail_json(self, msg: str) -> Any: ...

    def warn(self, warning: str) -> Any: ...


def report(module: Module, work: Callable[[], Mapping[str, Any]]) -> None:
    """End the module with the result of `work`, or with its error as one message."""
    try:
        result = work()
    except (Failure, OSError) as error:
        message = str(error) + (WEBHOOK_ADVICE if WEBHOOK.search(str(error)) else "")
    else:
        for warning in result.get("cautions", ()):
            module.warn(warning)
        module.exit_json(**result)
        return
    # Outside the handler, or Ansible appends the exception and says it all twice.
    module.fail_json(msg=message)


def carry_out(module: Module, functions: Sequence[StepFunction], exclusive: bool = True) -> None:
    """Call the function that the step names. `exclusive` first waits until no other step changes this host."""
    params, changes = module.params, Changes(module.check_mode)
    function = next(each for each in functions if each.__name__ == params["function"])

    def work() -> dict[str, Any]:
        waiting.publish_in(params["progress_file"])
        is_alone = exclusive and not changes.check
        with lock.kept_alive() if is_alone else nullcontext(), one_at_a_time(unless=not is_alone):
            found = function(decoder.argument(function, "order", params["order"]), changes)
        return {**changes.result(), **(found or {}), **({} if module._diff else {"diff": []})}

    report(module, work)
