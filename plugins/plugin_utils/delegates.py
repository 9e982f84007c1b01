"""A loop over other hosts whose items run side by side.

Ansible runs a loop's items in turn, in one process, and no play can take hosts outside the limit. So each item forks
once Ansible has set up its connection, and the last gathers the results. The task needs `loop_control.extended`.
"""

from __future__ import annotations

import json
import os
import tempfile
from collections.abc import Callable
from typing import IO

from ansible import constants, context
from ansible.errors import AnsibleError

from ..module_utils.errors import Failure
from .actions import Action, Result

# By host: the process that is at work, and the file for its result.
_running: dict[str, tuple[int, IO[str]]] = {}
_results: dict[str, Result] = {}


def side_by_side(action: Action, host: str, work: Callable[[], Result]) -> dict[str, Result]:
    """By host, the results of all items if this is the last, and otherwise nothing."""
    if len(_running) >= context.CLIARGS.get("forks", 1):
        _collect(next(iter(_running)))
    stream = tempfile.TemporaryFile("w+", dir=constants.DEFAULT_LOCAL_TMP)  # type: ignore[attr-defined]  # noqa: SIM115
    if not (process := os.fork()):
        try:
            stream.write(json.dumps(_outcome(action, work), default=str))
            stream.flush()
        finally:
            os._exit(0)
    _running[host] = process, stream
    if not action.task_vars["ansible_loop"]["last"]:
        return {}
    for name in list(_running):
        _collect(name)
    return _results


def _outcome(action: Action, work: Callable[[], Result]) -> Result:
    try:
        return work()
    except (AnsibleError, Failure, OSError) as error:
        return {"msg": str(error)}
    finally:
        action.cleanup()  # type: ignore[no-untyped-call]


def _collect(host: str) -> None:
    process, stream = _running.pop(host)
    os.waitpid(process, 0)
    with stream:
        stream.seek(0)
        _results[host] = json.loads(stream.read() or '{"msg": "Its process on the controller ended without a result."}')
