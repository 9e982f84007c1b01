"""Renew or release this run's lock on one server."""

from __future__ import annotations

import signal
from dataclasses import asdict
from typing import Any

from ansible.errors import AnsibleConnectionFailure

from ..module_utils.decoder import decode
from ..module_utils.host.lock import Answer
from ..plugin_utils import lock
from ..plugin_utils.actions import Action, Result

PATIENCE = 30


class Silence(BaseException):
    """Ansible's search for an interpreter would swallow an Exception."""


class ActionModule(Action):
    def act(self) -> Result:
        name, step = self._task.args["host"], self._task.args["step"]
        note = lock.notes()[name]
        # Noted first, so that a dead server costs one attempt a period and not one a batch.
        lock.remember(name, note.answer, note.seconds)
        arguments = {"step": step, "claim": asdict(lock.claim(self.task_vars, note.seconds))}
        result = self._ask(arguments)
        if "lock" not in result:
            self.warn([f"{name}: The lock stays as it is, until it expires: {result.get('msg')}"])
            return {}
        answer = decode(Answer, result["lock"])
        lock.remember(name, answer, note.seconds)
        self.warn([f"{name}: {caution}" for caution in answer.cautions])
        if step == "renew":
            lock.stop_if_lost(lock.answers())
        return {}

    def _ask(self, arguments: dict[str, Any]) -> Result:
        """An SSH connection kept open to a host that has since died never answers. A task's timeout would fail it."""

        def give_up(*_: object) -> None:
            raise Silence(f"It has not answered in {PATIENCE} s.")

        before = signal.signal(signal.SIGALRM, give_up)
        signal.alarm(PATIENCE)
        try:
            result: Result = self.call("_lock", arguments)
        except (AnsibleConnectionFailure, Silence) as error:
            result = {"msg": str(error)}
        finally:
            signal.alarm(0)
            signal.signal(signal.SIGALRM, before)
        return result
