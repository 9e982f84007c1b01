"""The directories on the controller that runs write to."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from .problems import Problems
from .settings.core import Settings


def artifacts(given: str | None, inventories: Sequence[str]) -> Path:
    source = Path(next((source for source in inventories if os.path.exists(source)), ".")).absolute()
    return Path(given or (source if source.is_dir() else source.parent) / ".artifacts")


def check_artifacts(settings: Settings, task_vars: Mapping[str, Any], check: bool, problems: Problems) -> None:
    """For a run that ends by writing the kubeconfig."""
    if settings.kubeconfig_localhost and not check:
        directory = artifacts(settings.artifacts_dir, task_vars["ansible_inventory_sources"])
        check_writable("artifacts_dir", directory, problems)


def check_writable(setting: str, directory: Path, problems: Problems) -> None:
    nearest = next(path for path in (directory, *directory.parents) if os.path.lexists(path))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
        problems.refuse(
            f"{setting} is {directory}, but {nearest} is no directory that you can write to. Name another.",
            setting=setting,
        )
