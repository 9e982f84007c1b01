"""What every module does with its one call."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, Protocol

from .errors import Failure


class Module(Protocol):
    def exit_json(self, **kwargs: Any) -> Any: ...

    def fail_json(self, msg: str) -> Any: ...

    def warn(self, warning: str) -> Any: ...


def report(module: Module, work: Callable[[], Mapping[str, Any]]) -> None:
    """End the module with the result of `work`, or with its error as one message."""
    try:
        result = work()
    except (Failure, OSError) as error:
        message = str(error)
    else:
        for warning in result.get("cautions", ()):
            module.warn(warning)
        module.exit_json(**result)
        return
    # Outside the handler, or Ansible appends the exception and says it all twice.
    module.fail_json(msg=message)
