"""What every action of the collection does around its one job."""

from __future__ import annotations

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ansible import context
from ansible.errors import AnsibleError
from ansible.plugins.action import ActionBase
from ansible.utils.display import Display

from ..module_utils.errors import Failure
from . import logins
from .phases.steps import Step
from .settings import kinds
from .variables import Variables

Result = dict[str, Any]
# Runs a step's function on the host, with an order.
Call = Callable[[dict[str, Any]], Result]
PIPELINING = ("ansible_pipelining", "ansible_ssh_pipelining")
OUR_PLAYBOOKS = Path(__file__).parents[2] / "playbooks"


class Action(ActionBase):
    def run(self, tmp: str | None = None, task_vars: dict[str, Any] | None = None) -> Result:
        # This is a fork that ends with its task. A collection of garbage would copy every page of its parent.
        gc.disable()
        super().run(tmp, task_vars)
        self.task_vars = task_vars or {}
        kinds.search_in(operators_directories(self.task_vars))
        try:
            return self.act()
        except (Failure, OSError) as error:
            return {"failed": True, "msg": str(error)}

    def act(self) -> Result:
        raise NotImplementedError

    @property
    def host(self) -> str:
        return str(self.task_vars["inventory_hostname"])

    @property
    def in_limit(self) -> list[str]:
        """The hosts of the play, also those that have not answered."""
        return list(self.task_vars["ansible_play_hosts_all"])

    @property
    def check(self) -> bool:
        return bool(self._task.check_mode)

    def call(self, module: str, arguments: dict[str, Any]) -> Result:
        """Pipelined, unless a variable says otherwise: an installed collection brings no ansible.cfg."""
        # Not task_vars, to which Ansible adds the connection's own default under the same name.
        variables = Variables(self, self._task.delegate_to or self.host).raw
        if self._connection.has_option("pipelining") and not any(name in variables for name in PIPELINING):
            self._connection.set_option("pipelining", True)
        result = self._execute(module, arguments, logins.with_system_python(self.task_vars, self._task.delegate_to))
        if logins.lacks_python(result):
            result = self._execute(module, arguments, self.task_vars)
        return {"failed": True, "msg": logins.REQUIRETTY} if logins.wants_terminal(result) else result

    def _execute(self, module: str, arguments: dict[str, Any], variables: dict[str, Any]) -> Result:
        try:
            # A copy, as Ansible adds to it.
            return dict(self._execute_module(f"keelson.k8s.{module}", dict(arguments), task_vars=variables))
        except AnsibleError as error:
            if logins.NO_PROMPT in str(error) and self._has_sudo_rs():
                return {"failed": True, "msg": logins.SUDO_RS}
            raise

    def _has_sudo_rs(self) -> bool:
        if not ((become := self._connection.become) and become.name == "sudo"):
            return False
        asking = f"{become.get_option('become_exe') or become.name} --version 2>&1"
        return b"sudo-rs" in self._connection.exec_command(asking, sudoable=False)[1]

    @contextmanager
    def temporary_directory(self) -> Iterator[str]:
        """On the host, private to the login user, with a slash at its end. An inner block shares the outer one's."""
        if existing := self._connection._shell.tmpdir:
            yield existing
            return
        made = self._make_tmp_path()
        try:
            yield made
        finally:
            self._remove_tmp_path(made, force=True)  # type: ignore[no-untyped-call]

    def result_of(self, step: Step, host: str) -> Result:
        """Empty if the host has dropped out before the step."""
        variables, name = Variables(self, host), f"keelson_{step.name}"
        return dict(variables.result(name)) if name in variables.raw else {}

    def say(self, *lines: str) -> None:
        if lines:
            Display().display("\n".join(lines))

    def warn(self, sentences: list[str]) -> None:
        for sentence in sentences:
            Display().warning(sentence)


def operators_directories(task_vars: dict[str, Any]) -> list[str]:
    """Those of the playbooks and the inventories. Inside an import, playbook_dir is that of the imported one."""
    playbooks = [Path(each).parent for each in context.CLIARGS.get("args") or () if Path(each).is_file()]
    sources = [Path(each) for each in task_vars.get("ansible_inventory_sources", ()) if Path(each).exists()]
    inventories = [each if each.is_dir() else each.parent for each in sources]
    found = (each.absolute() for each in (*playbooks, Path(task_vars.get("playbook_dir", "")), *inventories))
    return [str(each) for each in dict.fromkeys(found) if not each.resolve().is_relative_to(OUR_PLAYBOOKS.resolve())]
