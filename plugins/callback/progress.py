# SPDX-License-Identifier: Apache-2.0
# ruff: noqa: E402
# mypy: allow-untyped-calls

from __future__ import annotations

DOCUMENTATION = r"""
name: progress
type: stdout
short_description: One line for each task that works, and a reminder during long waits
version_added: 0.3.0
description:
  - Names a task once it has changed something or has run for two seconds, and leaves out the others.
  - Every 15 seconds it says which task is still running, and on which hosts.
  - An error of the collection is printed once, without the source of its task.
  - Other errors, warnings, diffs and the recap are those of Ansible's default output. With C(-v), everything is.
author: The keelson.k8s maintainers (!UNKNOWN)
extends_documentation_fragment:
  - default_callback
  - result_format_callback
"""

import threading
import time
from typing import Any

from ansible import constants
from ansible.plugins.callback.default import CallbackModule as Default

from ..plugin_utils.problems import listed

NAMED_AFTER = 2
REMINDED_EVERY = 15


class CallbackModule(Default):
    CALLBACK_NAME = "keelson.k8s.progress"

    def __init__(self) -> None:
        super().__init__()
        self._brief = not self._display.verbosity
        # By host: its task, and when that began on its first host.
        self._running: dict[str, tuple[Any, float]] = {}
        self._began: dict[str, float] = {}
        self._naming = threading.Lock()
        # The task and the message of the latest.
        self._last_error = ("", "")

    def v2_playbook_on_start(self, playbook: Any) -> None:
        super().v2_playbook_on_start(playbook)
        if self._brief and not hasattr(self, "_watcher"):
            self._watcher = threading.Thread(target=self._watch, daemon=True)
            self._watcher.start()

    def v2_playbook_on_play_start(self, play: Any) -> None:
        self._play = play
        self._running.clear()
        self._began.clear()
        if not self._brief:
            super().v2_playbook_on_play_start(play)

    def v2_playbook_on_no_hosts_matched(self) -> None:
        if not self._brief:
            super().v2_playbook_on_no_hosts_matched()

    def v2_runner_on_start(self, host: Any, task: Any) -> None:
        if task.action.rpartition(".")[2] != "pause":
            self._running[host.name] = (task, self._began.setdefault(task._uuid, time.monotonic()))

    def v2_runner_on_ok(self, result: Any) -> None:
        self._running.pop(result.host.name, None)
        if not self._was_summed_up(result):
            super().v2_runner_on_ok(result)

    def v2_runner_item_on_ok(self, result: Any) -> None:
        if not self._was_summed_up(result):
            super().v2_runner_item_on_ok(result)

    def v2_runner_on_failed(self, result: Any, ignore_errors: bool = False) -> None:
        self._running.pop(result.host.name, None)
        if not self._error_was_told(result):
            super().v2_runner_on_failed(result, ignore_errors)

    def v2_runner_item_on_failed(self, result: Any) -> None:
        if not self._error_was_told(result):
            super().v2_runner_item_on_failed(result)

    def v2_runner_on_unreachable(self, result: Any) -> None:
        self._running.pop(result.host.name, None)
        if not self._error_was_told(result):
            super().v2_runner_on_unreachable(result)

    def v2_runner_on_skipped(self, result: Any) -> None:
        self._running.pop(result.host.name, None)
        super().v2_runner_on_skipped(result)

    def _error_was_told(self, result: Any) -> bool:
        """The operator's own tasks keep their source, which is where their fault lies."""
        task, outcome = result.task, result.result
        if not self._brief or not task.action.startswith("keelson.k8s._"):
            return False
        self._print_task_banner(task)
        self._handle_warnings(outcome)
        # Those of a loop were told item by item.
        if "results" in outcome:
            return True
        host = self.host_label(result).rpartition(" -> ")[2].partition("(")[0]
        message = str(outcome.get("msg", "It failed without a message.")).strip().removeprefix("Task failed: ")
        # A task that runs once speaks for the cluster.
        text = f"[ERROR]: {message}" if task.run_once else f"[ERROR]: {host}: {message}"
        if self._last_error == (task._uuid, message):
            text = f"The same on {host}."
        self._last_error = (task._uuid, message)
        self._display.display(f"{text}\n\n", constants.COLOR_ERROR, self.get_option("display_failed_stderr"))  # type: ignore[attr-defined]
        return True

    def _was_summed_up(self, result: Any) -> bool:
        """What a task is there to show, as `debug` is, stays whole."""
        if not self._brief or self._run_is_verbose(result):
            return False
        if result.result.get("changed"):
            self._print_task_banner(result.task)
        self._handle_warnings_and_exception(result)
        return True

    def _print_task_banner(self, task: Any) -> None:
        if not self._brief:
            super()._print_task_banner(task)
            return
        with self._naming:
            if self._last_task_banner != task._uuid:
                self._last_task_banner = task._uuid
                self._display.display(f"TASK [{task.get_name().strip()}]")

    def _watch(self) -> None:
        reminded = 0.0
        while True:
            time.sleep(0.25)
            running, now = self._running.copy(), time.monotonic()
            task, began = next(iter(running.values()), (None, now))
            if now - began >= NAMED_AFTER:
                self._print_task_banner(task)
            if task and now - max(began, reminded) >= REMINDED_EVERY:
                self._display.display(f"  after {now - began:.0f} s, still running on {listed(running)}: {task.name}")
                reminded = now
