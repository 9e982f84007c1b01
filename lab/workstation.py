"""Running a command as the operator would: on the lab's network, with its inventory."""

import os
import sys
from pathlib import Path

from lab import network, tools
from lab.layout import BINARIES, INVENTORY, KUBECONFIG


def command(*words: str | Path) -> list[str]:
    path = os.pathsep.join(map(str, (Path(sys.executable).parent, BINARIES, tools.directory(), os.environ["PATH"])))
    # No proxy can be reached from here.
    settings = (
        f"ANSIBLE_INVENTORY={INVENTORY}",
        f"KUBECONFIG={KUBECONFIG}",
        f"PATH={path}",
        "no_proxy=*",
        "NO_PROXY=*",
    )
    return [*network.INSIDE, "env", *settings, *map(str, words)]
