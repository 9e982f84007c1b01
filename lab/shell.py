"""Running programs, and the lab's one kind of error."""

import shlex
import subprocess
import time
from pathlib import Path
from typing import Any


class LabError(Exception):
    """Something that the user can act on; shown without a traceback."""


def run(*words: str | Path, check: bool = True, **options: Any) -> str:
    """Run a program and return what it printed."""
    command = [str(word) for word in words]
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, **options)
    except FileNotFoundError as error:
        raise LabError(f"{error.filename} is missing. `make setup` installs what the lab needs.") from error
    if check and done.returncode:
        raise LabError(f"`{shlex.join(command)}` failed:\n{(done.stderr or done.stdout)[-3000:]}")
    return str(done.stdout)


def remove(directory: Path) -> None:
    """Delete a tree, but never through a mount point."""
    run("rm", "-rf", "--one-file-system", directory)


def wait_for(what: str, seconds: float, *words: str | Path) -> None:
    """Run a program again and again until it succeeds."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            run(*words, timeout=seconds)
            return
        except (LabError, subprocess.TimeoutExpired) as error:
            if time.monotonic() > deadline:
                raise LabError(f"Waited {seconds} s for {what}. {error}") from None
        time.sleep(0.2)
