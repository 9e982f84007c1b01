"""The inventory's variables, as Ansible would hand them to a task on each host."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any, TypeVar

from ansible.errors import AnsibleError
from ansible.plugins.action import ActionBase
from ansible.template import trust_as_template

from .problems import Problems
from .settings import parser
from .settings.kinds import Kind

T = TypeVar("T")


class Variables:
    """Only the variables asked for are templated: an inventory may hold others that fail, or that write files."""

    def __init__(self, action: ActionBase, host: str) -> None:
        # Unlike hostvars, this includes the play's variables and the role's parameters.
        manager, task = action._task.get_variable_manager(), action._task
        self.host = host
        self.raw: Mapping[str, Any] = manager.get_vars(task.get_play(), manager._inventory.get_host(host), task)
        self._templar = action._templar.copy_with_new_env(available_variables=self.raw)
        # What the operator has typed for this run, or put on the import, unlike what an inventory holds for others.
        self.typed = {*manager.extra_vars, *task.get_play().vars}

    def value(self, name: str) -> Any:
        """Plain data, without Ansible's tags, so that nothing in it is ever templated again."""
        return json.loads(json.dumps(self._templar.evaluate_expression(trust_as_template(name)), default=str))

    def given(self, name: str, kind: Kind[T], default: T, problems: Problems) -> T:
        """An argument of a playbook, which is no setting."""
        value = self.value(name) if name in self.raw else None
        try:
            return default if value is None or not str(value).strip() else kind.parse(value)
        except ValueError as remedy:
            problems.refuse(f"{name} is {value!r}. {remedy}")
            return default

    def settings(self, declared: parser.Declared, problems: Problems, *others: str) -> dict[str, Any]:
        names = [each for name in declared for each in parser.spellings(name, declared[name], self.raw)]
        values = {}
        for name in (name for name in (*names, *others) if name in self.raw):
            try:
                values[name] = self.value(name)
            except AnsibleError as error:
                problems.refuse(f"{name} cannot be worked out: {error.message}", self.host, setting=name)
        return values

    def render(self, path: str) -> str:
        with open(path, encoding="utf-8-sig") as template:
            return str(self._templar.template(trust_as_template(template.read()), escape_backslashes=False))
