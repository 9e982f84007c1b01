"""Other versions of Python and of ansible-core than the project's own."""

from pathlib import Path

from lab import cache, conda
from lab.shell import run


def environment(version: str, *requirements: str) -> Path:
    """Return the directory with the programs of a virtual environment."""

    def install(target: Path) -> None:
        run(conda.programs(f"python-{version}", f"python {version}.*") / "python", "-m", "venv", target)
        run(target / "bin/pip", "install", "--quiet", "--disable-pip-version-check", *requirements)

    return cache.entry(f"environment-{version}", requirements, install) / "bin"
