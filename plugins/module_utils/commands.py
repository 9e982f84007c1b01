"""Run a program, with no shell and with a deadline."""

from __future__ import annotations

import os
import shutil
import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from .errors import Failure
from .waiting import Deadline, Idle

# sudo's secure_path leaves /usr/local out on some systems, and su leaves out sbin.
SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
# For steps whose time grows with the database.
LONG_SECONDS = 3600
GRACE_SECONDS = 30


class Overdue(Failure):
    pass


def search_path() -> str:
    return os.pathsep.join(filter(None, (os.environ.get("PATH"), SYSTEM_PATH)))


def exists(program: str) -> bool:
    return bool(shutil.which(program, path=search_path()))


def attempt(
    argv: Sequence[str],
    *,
    stdin: str = "",
    env: Mapping[str, str] | None = None,
    timeout: float = 60,
    idle: Idle | None = None,
) -> subprocess.CompletedProcess[str]:
    """Run to the end and leave the exit status to the caller. Secrets go in `stdin` or `env`, never in `argv`."""
    deadline, pipe = Deadline(timeout, idle), subprocess.PIPE
    variables = {**os.environ, "PATH": search_path(), "LC_ALL": "C", **(env or {})}
    try:
        process = subprocess.Popen(
            argv, stdin=pipe, stdout=pipe, stderr=pipe, encoding="utf-8", errors="replace", env=variables
        )
    except OSError as error:
        raise Failure(f"Cannot run {argv[0]}: {error.strerror}.") from None
    with process:
        try:
            unsent: str | None = stdin
            while left := deadline.left:
                with suppress(subprocess.TimeoutExpired):
                    output, complaint = process.communicate(unsent, left)
                    return subprocess.CompletedProcess(argv, process.returncode, output, complaint)
                unsent = None
            if idle:
                # Such long work has something to put in order.
                process.terminate()
                with suppress(subprocess.TimeoutExpired):
                    process.communicate(timeout=GRACE_SECONDS)
            raise Overdue(f"`{' '.join(argv)}` did not finish within {deadline}.")
        finally:
            process.kill()


def run(
    argv: Sequence[str],
    *,
    stdin: str = "",
    env: Mapping[str, str] | None = None,
    timeout: float = 60,
    idle: Idle | None = None,
) -> str:
    """Return the program's output, or fail with the end of its complaint."""
    done = attempt(argv, stdin=stdin, env=env, timeout=timeout, idle=idle)
    if done.returncode:
        complaint = (done.stderr.strip() or done.stdout.strip())[-2000:]
        raise Failure(f"`{os.path.basename(argv[0])}` failed with status {done.returncode}: {complaint}")
    return done.stdout


def writing_to(*directories: str | Path) -> Idle:
    """For a program that downloads: it makes progress while files appear or grow there."""

    def idle() -> float:
        newest = 0.0
        for path in (path for directory in directories for path in Path(directory).rglob("*")):
            with suppress(OSError):
                newest = max(newest, path.lstat().st_ctime)
        return time.time() - newest

    return idle
