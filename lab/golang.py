"""Programs built from their Go modules."""

import functools
import json
import os
import shutil
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from lab import cache, conda
from lab.shell import run

KUBERNETES_MODULE = "k8s.io/kubernetes"
KUBERNETES = ("kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubelet", "kubectl", "kube-proxy")


@dataclass(frozen=True)
class Build:
    """Programs of one release. They are built in one module, so what they share is compiled once."""

    name: str
    version: str
    # Each program's package. One whose name ends in `.test` is that package's tests.
    packages: dict[str, str]
    # The variables that upstream's build sets, from which a program reports its version.
    stamps: dict[str, str] = field(default_factory=dict)
    # Not worth the time for a program that the lab gives little to do.
    optimised: bool = True

    def directory(self) -> Path:
        return cache.entry(f"go-{self.name}-{self.version}", self, self._build)

    def path(self, program: str = "") -> Path:
        return self.directory() / (program or self.name)

    def _build(self, target: Path) -> None:
        stamps = " ".join(f"-X {variable}={value}" for variable, value in self.stamps.items())
        flags = (f"-gcflags=all={'' if self.optimised else '-N -l '}-dwarf=false", f"-ldflags=-s -w {stamps}")
        with tempfile.TemporaryDirectory() as module:
            go = functools.partial(_go, module)
            go("mod", "init", "lab")
            self._require(go)
            for name, package in self.packages.items():
                verb = ("test", "-c", "-vet=off") if name.endswith(".test") else ("build",)
                go(*verb, "-mod=mod", *flags, "-o", target / name, package)

    def _require(self, go: Callable[..., str]) -> None:
        go("get", "-tool", *(f"{package}@v{self.version}" for package in self.packages.values()))


class KubernetesBuild(Build):
    def _require(self, go: Callable[..., str]) -> None:
        """Kubernetes names its staging modules at v0.0.0, which no proxy has. They are published as v0.MINOR.PATCH."""
        release = f"{KUBERNETES_MODULE}@v{self.version}"
        description = json.loads(go("list", "-m", "-json", release))["GoMod"]
        staging = [each["Old"]["Path"] for each in json.loads(go("mod", "edit", "-json", description))["Replace"]]
        go("mod", "edit", *(f"-replace={path}={path}@v0{self.version.removeprefix('1')}" for path in staging))
        # The other packages, such as Ginkgo's, come in the versions that this release requires.
        go("get", "-tool", f"{KUBERNETES_MODULE}/cmd/kubectl@v{self.version}")


def kubernetes(version: str, name: str = "kubernetes", packages: dict[str, str] | None = None) -> Build:
    major, minor, _ = version.split(".")
    stamps = {
        f"{package}.{variable}": value
        for package in ("k8s.io/component-base/version", "k8s.io/client-go/pkg/version")
        for variable, value in {"gitVersion": f"v{version}", "gitMajor": major, "gitMinor": minor}.items()
    }
    programs = {program: f"{KUBERNETES_MODULE}/cmd/{program}" for program in KUBERNETES}
    return KubernetesBuild(name, version, packages or programs, stamps)


def module_directory(module: str, version: str) -> Path:
    """Its files, in Go's own cache."""
    with tempfile.TemporaryDirectory() as empty:
        return Path(json.loads(_go(empty, "mod", "download", "-json", f"{module}@v{version}"))["Dir"])


def _go(directory: str, *words: str | Path) -> str:
    program = shutil.which("go") or conda.programs("go", "go-nocgo>=1.26") / "go"
    return run(program, *words, cwd=directory, env={**os.environ, "CGO_ENABLED": "0"})


def _small(name: str, package: str, version: str, variable: str = "") -> Build:
    return Build(name, version, {name: package}, {variable: f"v{version}"} if variable else {}, optimised=False)


# Of the catalogue's CoreDNS and etcd, these are the nearest patches that the module proxy is known to serve.
COREDNS = _small("coredns", "github.com/coredns/coredns", "1.14.3")
CRICTL = _small("crictl", "sigs.k8s.io/cri-tools/cmd/crictl", "1.34.0", "sigs.k8s.io/cri-tools/pkg/version.Version")
LOCAL_PATH = _small("local-path-provisioner", "github.com/rancher/local-path-provisioner", "0.0.37", "main.VERSION")
METALLB_CONTROLLER = _small("controller", "go.universe.tf/metallb/controller", "0.16.1")
METALLB_SPEAKER = _small("speaker", "go.universe.tf/metallb/speaker", "0.16.1")
METRICS_SERVER = _small(
    "metrics-server",
    "sigs.k8s.io/metrics-server/cmd/metrics-server",
    "0.8.1",
    "k8s.io/client-go/pkg/version.gitVersion",
)

ETCD = Build(
    "etcd",
    "3.6.15",
    {
        name: f"go.etcd.io/etcd/{module}/v3"
        for name, module in {"etcd": "server", "etcdctl": "etcdctl", "etcdutl": "etcdutl"}.items()
    },
)
_CONTAINERD = "github.com/containerd/containerd/v2"
CONTAINERD = Build(
    "containerd",
    "2.3.4",
    {name: f"{_CONTAINERD}/cmd/{name}" for name in ("containerd", "containerd-shim-runc-v2", "ctr")},
    {f"{_CONTAINERD}/version.Version": "v2.3.4"},
)
