"""Scripts and files on a host."""

import shlex
from collections.abc import Mapping

from lab import ssh
from lab.shell import run

KUBECTL = "kubectl --kubeconfig /etc/kubernetes/admin.conf --namespace kube-system"


def on(host: str, script: str) -> str:
    return run(*ssh.command(host, f"set -e; export DEBIAN_FRONTEND=noninteractive\n{script}"), timeout=600)


def put(host: str, files: Mapping[str, str]) -> None:
    lines = (f"printf %s {shlex.quote(text)} | install -D -m 600 /dev/stdin {path}" for path, text in files.items())
    on(host, "\n".join(lines))
