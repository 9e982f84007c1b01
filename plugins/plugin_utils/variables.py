"""The inventory's variables, as Ansible would hand them to a task on each host."""

from __future__ import annotations

import functools
import json
import re
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

from ansible.errors import AnsibleError, AnsibleUndefinedVariable
from ansible.plugins.action import ActionBase
from ansible.template import Templar, trust_as_template

from .problems import Problems
from .settings import parser
from .settings.core import Settings
from .settings.declaration import declarations
from .settings.kinds import Kind
from .settings.kubespray import facts, reading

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
        return _plain(self._templar.evaluate_expression(trust_as_template(name)))

    def result(self, name: str) -> Any:
        """What a task has registered, in which there is nothing to template."""
        return _plain(self.raw[name])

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
        return self.values([*names, *others], problems)

    def values(self, names: Iterable[str], problems: Problems) -> dict[str, Any]:
        values = {}
        for name in (name for name in names if name in self.raw):
            try:
                values[name] = self._setting(name)
            except AnsibleError as error:
                if not facts.is_default(name, self.raw[name]):
                    problems.refuse(f"{name} cannot be worked out: {error.message}", self.host, setting=name)
        return values

    def of_kubespray(self, names: Iterable[str]) -> dict[str, Any]:
        """An expression that is Kubespray's own counts as unset. Another is evaluated only if its value matters."""
        values: dict[str, Any] = {}
        for name in (name for name in names if name in self.raw):
            if _is_literal(self.raw[name]):
                values[name] = _plain(self.raw[name])
            elif not _is_vaulted(self.raw[name]) and facts.is_default(name, self.raw[name]):
                continue
            elif not reading.is_needed(name):
                values[name] = reading.Unknown("")
            else:
                try:
                    values[name] = self._setting(name)
                except AnsibleError as error:
                    values[name] = reading.Unknown(error.message)
        return values

    def _setting(self, name: str) -> Any:
        if _is_literal(self.raw[name]):
            return _plain(self.raw[name])
        try:
            return self.value(name)
        except AnsibleUndefinedVariable:
            return _plain(self._with_defaults.evaluate_expression(trust_as_template(name)))

    @functools.cached_property
    def _with_defaults(self) -> Templar:
        """A value may refer to a variable that only Kubespray's roles define."""
        return self._templar.copy_with_new_env(available_variables={**_defaults(), **self.raw})

    def render(self, path: str) -> str:
        with open(path, encoding="utf-8-sig") as template:
            return str(self._templar.template(trust_as_template(template.read()), escape_backslashes=False))


@functools.cache
def _defaults() -> dict[str, Any]:
    theirs = {name: facts.default(name) for name in facts.names()}
    ours = {name: each.default for name, each in declarations(Settings).items()}
    return {name: value for name, value in {**theirs, **ours}.items() if value is not None}


def _is_literal(value: Any) -> bool:
    if isinstance(value, dict | list):
        return all(map(_is_literal, value.values() if isinstance(value, dict) else value))
    return not re.search("{[{%#]", value) if isinstance(value, str) else isinstance(value, int | float | None)


def _is_vaulted(value: Any) -> bool:
    return not isinstance(value, str | dict | list)


def _plain(value: Any) -> Any:
    return json.loads(json.dumps(value, default=str))
