"""Renew or release this run's hold on one server."""

from __future__ import annotations

import signal
from dataclasses import asdict
from typing import Any

from ansible.errors import AnsibleConnectionFailure

from ..module_utils.host.hold import Answer
from ..plugin_utils import this_run
from ..plugin_utils.actions import Action, Result
from ..plugin_utils.deciding import hold

PATIENCE = 30


class Silence(BaseException):
    """Ansible's search for an interpreter would swallow an Exception."""


class ActionModule(Action):
    _requires_connection = True

    def act(self, task_vars: dict[str, Any]) -> Result:
        name, step = self._task.args["host"], self._task.args["step"]
        note = this_run.notes()[name]
        # Noted first, so that a dead server costs one attempt a period and not one a batch.
        this_run.remember(name, note.answer, note.seconds)
        arguments = {"step": step, "claim": asdict(this_run.claim(task_vars, note.seconds))}
        result = self._ask(arguments, task_vars)
        if "hold" not in result:
            self.warn([f"{name}: The hold stays as it is, until it expires: {result.get('msg')}"])
            return {}
        answer = Answer.parsed(result["hold"])
        this_run.remember(name, answer, note.seconds)
        self.warn([f"{name}: {caution}" for caution in answer.cautions])
        if step == "renew":
            hold.stop_if_lost(this_run.answers())
        return {}

    def _ask(self, arguments: dict[str, Any], task_vars: dict[str, Any]) -> Result:
        """An SSH connection kept open to a host that has since died never answers. A task's timeout would fail it."""

        def give_up(*_: object) -> None:
            raise Silence(f"It has not answered in {PATIENCE} s.")

        before = signal.signal(signal.SIGALRM, give_up)
        signal.alarm(PATIENCE)
        try:
            result: Result = self._execute_module("keelson.k8s.hold", arguments, task_vars=task_vars)
        except (AnsibleConnectionFailure, Silence) as error:
            result = {"msg": str(error)}
        finally:
            signal.alarm(0)
            signal.signal(signal.SIGALRM, before)
        return result
