"""What every action of the collection does around its one job."""

from __future__ import annotations

from typing import Any

from ansible.plugins.action import ActionBase
from ansible.utils.display import Display

from ..module_utils.errors import Failure

Result = dict[str, Any]


class Action(ActionBase):
    """Unless it says otherwise, an action runs on the controller alone."""

    _requires_connection = False

    def run(self, tmp: str | None = None, task_vars: dict[str, Any] | None = None) -> Result:
        super().run(tmp, task_vars)
        try:
            return self.act(task_vars or {})
        except (Failure, OSError) as error:
            return {"failed": True, "msg": str(error)}

    def act(self, task_vars: dict[str, Any]) -> Result:
        raise NotImplementedError

    def say(self, *lines: str) -> None:
        Display().display("\n".join(lines))

    def warn(self, sentences: list[str]) -> None:
        for sentence in sentences:
            Display().warning(sentence)
