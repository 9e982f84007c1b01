"""What a program makes of the operator's configuration. Once started, it only logs a field that it does not know."""

from __future__ import annotations

import os
import re
import tempfile
from dataclasses import dataclass

from .. import commands
from ..errors import Failure
from .part import File
from .placement import content_of

# The kubelet reads its drop-ins right after the file, and before it touches anything. No directory can have this path.
STOP_AFTER_READING = "--config-dir=/dev/null/none"
UNKNOWN_FIELD = re.compile(r'unknown field \\?"(.+?)\\?"')
UNREADABLE = re.compile(r"failed to load kubelet config file.*?error: (.*)")
UNKNOWN_KEY = re.compile(r'Ignoring unknown key in TOML.* key=("[^"]*"|\S+)')


@dataclass(frozen=True)
class Trial:
    program: str
    config: File


def refuse_faults(trial: Trial) -> None:
    # Check mode downloads nothing, and makes no key to seal for.
    if not (trial.config.data and os.path.exists(trial.program)):
        return
    judge = {"kubelet": _by_kubelet, "containerd": _by_containerd}[os.path.basename(trial.program)]
    with tempfile.NamedTemporaryFile() as file:
        file.write(content_of(trial.config))
        file.flush()
        judge(trial.program, file.name)


def _by_kubelet(program: str, path: str) -> None:
    said = commands.attempt([program, f"--config={path}", STOP_AFTER_READING]).stderr
    _refuse("kubelet_config_extra_args", UNKNOWN_FIELD.findall(said), program, "KubeletConfiguration")
    if unreadable := UNREADABLE.search(said):
        cause = unreadable[1].rstrip('"').replace('\\"', '"')
        raise Failure(f"The kubelet cannot read kubelet_config_extra_args, and was left as it is: {cause}")


def _by_containerd(program: str, path: str) -> None:
    said = commands.attempt([program, f"--config={path}", "config", "dump"]).stderr
    keys = [key.strip('"').replace(" ", ".") for key in UNKNOWN_KEY.findall(said)]
    _refuse("containerd_extra_config", keys, program, "`containerd config default`")


def _refuse(setting: str, unknown: list[str], program: str, model: str) -> None:
    if unknown:
        raise Failure(
            f"{setting} has {', '.join(dict.fromkeys(unknown))}, which {program} does not know and would ignore. "
            f"Spell and place it as {model} does, or take it out. The service was left as it is."
        )
