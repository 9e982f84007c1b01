"""End every pod, whether or not the runtime still answers."""

from __future__ import annotations

import os
import re
import signal
from contextlib import suppress
from pathlib import Path

from .. import commands, layout
from ..waiting import NotYet, wait_for
from . import mounts

SLICE = "kubepods.slice"
SHIM = re.compile(rb"/[^\0]*/containerd-shim[\w-]*\0-namespace\0k8s\.io\0")


def end(kubelet_root: str, containerd_root: str) -> None:
    """The kubelet has stopped, and so has containerd if it is ours."""
    commands.attempt(["systemctl", "kill", "--signal=KILL", SLICE])
    wait_for("containerd's shims to end", _kill_shims, 60)
    commands.attempt(["systemctl", "stop", SLICE], timeout=300)
    volumes = (f"{os.path.realpath(kubelet_root)}/{folder}/*" for folder in ("pods", "plugins"))
    unpacking = f"{os.path.realpath(containerd_root)}/tmpmounts/*"
    mounts.detach([*volumes, unpacking, "/run/containerd/*", "/run/netns/cni-*", "/run/calico/*", "/run/cilium/*"])
    for namespace in Path("/run/netns").glob("cni-*"):
        namespace.unlink()


def _kill_shims() -> None:
    alive = []
    for program in Path("/proc").glob("[0-9]*/exe"):
        with suppress(OSError):
            is_ours = os.readlink(program).startswith(os.path.realpath(f"{layout.BINARIES}/containerd") + "/")
            # An adopted host has the shims of another containerd too.
            if is_ours or SHIM.match(program.with_name("cmdline").read_bytes()):
                os.kill(int(program.parent.name), signal.SIGKILL)
                alive.append(program.parent.name)
    if alive:
        raise NotYet(f"the processes {', '.join(alive)}")
