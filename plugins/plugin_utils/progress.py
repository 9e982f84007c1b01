"""What a step is waiting for, read from its host while the module still runs."""

from __future__ import annotations

import copy
import secrets
import textwrap
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from ansible.errors import AnsibleError

from .actions import Action

EVERY = 15
# News that stays the same is said once in so many looks.
LOOKS_BETWEEN_REPEATS = 4
LONGEST = 600


@contextmanager
def watched(action: Action, directory: str = "/run") -> Iterator[str]:
    """Yields the file in which the module is to keep its news."""
    path, host = f"{directory}/keelson-wait-{secrets.token_hex(8)}", action._task.delegate_to or action.host
    ended, speaking = threading.Event(), threading.Lock()

    def watch() -> None:
        said, looks = "", 0
        with suppress(AnsibleError, OSError):
            while not ended.wait(EVERY):
                # A connection keeps the state of one command in its attributes.
                status, output, _errors = copy.copy(action._connection).exec_command(f"cat {path}", sudoable=False)
                news, looks = "" if status else " ".join(output.decode(errors="replace").split()), looks + 1
                with speaking:
                    if news and not ended.is_set() and (news != said or looks >= LOOKS_BETWEEN_REPEATS):
                        action.say(f"  {host}: {textwrap.shorten(news, LONGEST, placeholder=' ...')}")
                        said, looks = news, 0

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield path
    finally:
        # The process must not end while its thread writes to the queue that all workers share.
        with speaking:
            ended.set()
