"""Programs that only slow tests need, built from their Go modules."""

import os
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

from lab import cache, conda
from lab.shell import run


@dataclass(frozen=True)
class Program:
    name: str
    package: str
    version: str
    version_variable: str = ""  # where upstream's build writes the version that the program reports

    def path(self) -> Path:
        return cache.entry(f"go-{self.name}", self, self._build) / self.name

    def _build(self, target: Path) -> None:
        go = shutil.which("go") or conda.programs("go", "go-nocgo>=1.25") / "go"
        stamp = f"-X {self.version_variable}=v{self.version}" if self.version_variable else ""
        # The lab gives these little to do, so build them quickly rather than well.
        flags = ("-gcflags=all=-N -l -dwarf=false", f"-ldflags=-s -w {stamp}")
        with tempfile.TemporaryDirectory() as module:
            for step in (
                ("mod", "init", "lab"),
                ("get", "-tool", f"{self.package}@v{self.version}"),
                ("build", *flags, "-o", str(target / self.name), self.package),
            ):
                run(go, *step, cwd=module, env={**os.environ, "CGO_ENABLED": "0"})


COREDNS = Program("coredns", "github.com/coredns/coredns", "1.14.7")
CRICTL = Program("crictl", "sigs.k8s.io/cri-tools/cmd/crictl", "1.34.0", "sigs.k8s.io/cri-tools/pkg/version.Version")
LOCAL_PATH = Program("local-path-provisioner", "github.com/rancher/local-path-provisioner", "0.0.37", "main.VERSION")
METALLB_CONTROLLER = Program("controller", "go.universe.tf/metallb/controller", "0.16.1")
METALLB_SPEAKER = Program("speaker", "go.universe.tf/metallb/speaker", "0.16.1")
METRICS_SERVER = Program(
    "metrics-server",
    "sigs.k8s.io/metrics-server/cmd/metrics-server",
    "0.8.1",
    "k8s.io/client-go/pkg/version.gitVersion",
)

ETCD_VERSION = "3.6.15"
ETCD = [
    Program(name, f"go.etcd.io/etcd/{module}/v3", ETCD_VERSION)
    for name, module in {"etcd": "server", "etcdctl": "etcdctl", "etcdutl": "etcdutl"}.items()
]
CONTAINERD_VERSION = "2.3.4"
_CONTAINERD = "github.com/containerd/containerd/v2"
CONTAINERD = [
    Program(name, f"{_CONTAINERD}/cmd/{name}", CONTAINERD_VERSION, f"{_CONTAINERD}/version.Version")
    for name in ("containerd", "containerd-shim-runc-v2", "ctr")
]
