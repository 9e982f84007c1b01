"""What the controller asks of the host that applies the add-ons."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from ..host.part import Download
from ..servers import Server

# What bears the first prefix leaves when no add-on names it. What bears the second is only reported.
BUILT_IN = "addon-"
OPERATORS = "extra-"
# On Helm's record of a release: a label with its step's name, and an annotation for `status`, which reads no YAML.
RELEASE_OWNER, RELEASE_WORKLOADS = "keelson.k8s/release", "keelson.k8s/workloads"


@dataclass(frozen=True)
class Source:
    """Manifests or a chart: a text, a directory from the controller, or something to download."""

    name: str
    text: str = field(default="", repr=False)
    # Relative path to content in base64, and the path among them to kustomize or to install.
    files: dict[str, str] = field(default_factory=dict, repr=False)
    root: str = ""
    url: str = ""
    sha256: str = ""


@dataclass(frozen=True, repr=False)
class ValuesFile:
    text: str
    # As the controller reads it, for masking alone.
    documents: list[Any]


@dataclass(frozen=True)
class Release:
    name: str
    # With `version`, an http(s) URL is that of a repository, and the source's name is the chart's in it.
    chart: Source
    version: str = ""
    values: dict[str, Any] = field(default_factory=dict, repr=False)
    # A later one wins, and `values` over all.
    values_files: list[ValuesFile] = field(default_factory=list)
    # In place of the plan's.
    timeout: float = 0
    rollback: bool = True
    ignore_drift: bool = False

    @property
    def all_values(self) -> list[Any]:
        return [*(each.documents for each in self.values_files), self.values]


@dataclass(frozen=True)
class Step:
    """One set of objects, or one Helm release."""

    name: str
    # For messages.
    title: str
    namespace: str = ""
    state: str = "present"
    # Whether all that comes before it must work first. Other steps are applied at once, side by side.
    gated: bool = False
    # Whether, in a cluster that has it already, it must have rolled out before any other step is applied.
    alone: bool = False
    wait: bool = True
    # For objects that a webhook would refuse beside those that they replace.
    prune_first: bool = False
    definitions: list[dict[str, Any]] = field(default_factory=list, repr=False)
    sources: list[Source] = field(default_factory=list)
    # Lists of the sources' names. Each list is applied before the next, and all before the remaining sources.
    ahead: list[list[str]] = field(default_factory=list)
    # As kube_apply takes them.
    patches: list[dict[str, Any]] = field(default_factory=list, repr=False)
    images: dict[str, str] = field(default_factory=dict)
    # References to workloads that an operator makes of the step's objects, to be awaited like the step's own.
    proofs: list[dict[str, Any]] = field(default_factory=list)
    # In an adopted cluster: whether it leaves its objects to the installer that made them, or takes them over. Either
    # holds only until the set is ours. `rivals` are references to what would fight it for them.
    is_foreign: bool = False
    inherits: bool = False
    rivals: list[dict[str, Any]] = field(default_factory=list)
    release: Release | None = None
    # Those of the release's values that are the collection's own, and so no secret.
    preset: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class AddonPlan:
    kubectl: str
    helm: str
    kubernetes_version: str
    timeout: float
    # `download_mirror`, for the URLs that the index of a chart repository names.
    mirror: str
    steps: list[Step]
    # The variables that name a proxy.
    proxy: dict[str, str] = field(default_factory=dict, repr=False)
    servers: list[Server] = field(default_factory=list)
    # For check mode on a host that has no Helm yet.
    helm_download: Download | None = None
    # By the step's name, references to what goes with a built-in release although its chart does not hold it.
    leftovers: dict[str, list[dict[str, Any]]] = field(default_factory=dict)
