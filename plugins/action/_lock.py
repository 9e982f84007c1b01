"""Renew or release this run's lock on the servers."""

from __future__ import annotations

import signal
from dataclasses import asdict
from typing import Any

from ..module_utils.decoder import decode
from ..module_utils.host.lock import Answer
from ..plugin_utils import delegates, lock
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
        results = delegates.side_by_side(self, name, lambda: self._ask(arguments))
        for host, result in results.items():
            if "lock" in result:
                answer = decode(Answer, result["lock"])
                lock.remember(host, answer, lock.notes()[host].seconds)
                self.warn([f"{host}: {caution}" for caution in answer.cautions])
            else:
                self.warn([f"{host}: The lock stays as it is, until it expires: {result.get('msg')}"])
        if results and step == "renew":
            lock.stop_if_lost(lock.answers())
        return {}

    def _ask(self, arguments: dict[str, Any]) -> Result:
        """An SSH connection kept open to a host that has since died never answers. A task's timeout would fail it."""

        def give_up(*_: object) -> None:
            raise Silence(f"It has not answered in {PATIENCE} s.")

        signal.signal(signal.SIGALRM, give_up)
        signal.alarm(PATIENCE)
        try:
            return self.call("_lock", arguments)
        except Silence as error:
            return {"msg": str(error)}
        finally:
            signal.alarm(0)
