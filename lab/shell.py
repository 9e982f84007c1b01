"""Running programs, and the lab's one kind of error."""

import shlex
import subprocess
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
