"""Run a program, with no shell and with a deadline."""

from __future__ import annotations

import os
import shutil
import subprocess
from collections.abc import Mapping, Sequence

from .errors import Failure

# sudo's secure_path leaves /usr/local out on some systems, and su leaves out sbin.
SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
# For steps whose time grows with the database.
LONG_SECONDS = 3600


def search_path() -> str:
    return os.pathsep.join(filter(None, (os.environ.get("PATH"), SYSTEM_PATH)))


def exists(program: str) -> bool:
    return bool(shutil.which(program, path=search_path()))


def attempt(
    argv: Sequence[str], *, stdin: str = "", env: Mapping[str, str] | None = None, timeout: float = 60
) -> subprocess.CompletedProcess[str]:
    """Run to the end and leave the exit status to the caller. Secrets go in `stdin` or `env`, never in `argv`."""
    try:
        return subprocess.run(
            argv,
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            env={**os.environ, "PATH": search_path(), "LC_ALL": "C", **(env or {})},
            timeout=timeout,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise Failure(f"`{' '.join(argv)}` did not finish within {timeout:.0f} s.") from None
    except OSError as error:
        raise Failure(f"Cannot run {argv[0]}: {error.strerror}.") from None


def run(argv: Sequence[str], *, stdin: str = "", env: Mapping[str, str] | None = None, timeout: float = 60) -> str:
    """Return the program's output, or fail with the end of its complaint."""
    done = attempt(argv, stdin=stdin, env=env, timeout=timeout)
    if done.returncode:
        complaint = (done.stderr.strip() or done.stdout.strip())[-2000:]
        raise Failure(f"`{os.path.basename(argv[0])}` failed with status {done.returncode}: {complaint}")
    return done.stdout
