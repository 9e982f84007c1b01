"""What every module does with its one call."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from typing import Any, Protocol

from .errors import Failure

# The API server names the webhook, but not where it is configured. Any step that writes can meet one.
WEBHOOK = re.compile(r"(failed calling|admission) webhook")
WEBHOOK_ADVICE = (
    "\nAn admission webhook stands in the way. Mend it or take it away, and run again. To find it: "
    "kubectl get validatingwebhookconfigurations,mutatingwebhookconfigurations"
)


class Module(Protocol):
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
