"""What an add-on is: a directory whose `addon.py` has one subclass of `Addon`, named ADDON."""

from __future__ import annotations

import dataclasses
import functools
import inspect
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar

import jinja2
import yaml

from ...module_utils.addons.order import BUILT_IN, Source, Step
from ...module_utils.download import shown
from ...module_utils.errors import Failure
from .. import catalogue
from ..cluster.spec import Cluster, Host
from ..problems import Problems
from . import local, overrides
from .entries import Entry

S = TypeVar("S")
Template = Callable[[str], str]
# In `needs`: whichever add-on gives the pod network, and all add-ons that do not themselves need everything.
NETWORK = "network"
EVERYTHING = "everything"
CONTROL_PLANE_TOLERATIONS = [
    {"key": f"node-role.kubernetes.io/{role}", "operator": "Exists", "effect": "NoSchedule"}
    for role in ("control-plane", "master")
]
# Of a Deployment's pods. Kubernetes' default would leave the cluster without them for five minutes after a node dies.
TOLERATIONS: list[dict[str, Any]] = [
    *CONTROL_PLANE_TOLERATIONS,
    {"key": "node.kubernetes.io/unreachable", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 20},
]


def as_json(value: Any) -> str:
    # YAML has dates, which JSON lacks.
    return json.dumps(value, ensure_ascii=False, default=str)


@functools.cache
def compiled(path: Path, **options: Any) -> jinja2.Template:
    return jinja2.Environment(undefined=jinja2.StrictUndefined, **options).from_string(path.read_text())


class Addon(Generic[S]):
    Settings: type[S]
    # Add-ons that must work before this one can.
    needs: ClassVar[tuple[str, ...]] = ()
    # The value of kube_network_plugin that switches it on.
    network: ClassVar[str] = ""
    # Those that its first step takes.
    overridable: ClassVar[tuple[str, ...]] = (*overrides.OF_MANIFESTS, *overrides.OF_WORKLOAD)
    # Kind, name and container that <name>_resources and <name>_nodeselector are for.
    workload: ClassVar[tuple[str, str, str]] = ("", "", "")
    # Its name among the cluster's recorded versions. The setting is <component>_version.
    component: ClassVar[str] = ""
    newest: ClassVar[str] = ""
    # Upstream's manifests, with their digest by version. An old one stays here while a cluster may have it recorded.
    upstream: ClassVar[dict[str, dict[str, str]]] = {}
    # References to what Helm or its pods make beside its release, to be removed with that.
    leftovers: ClassVar[list[dict[str, Any]]] = []

    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self.settings: S = cluster.settings_of(self.group())
        self.name = self.directory().name
        self.title = self.name.replace("_", "-")
        given = {name: getattr(self.settings, f"{self.name}_{name}") for name in self.overridable}
        self.overrides = {name: value for name, value in given.items() if value}

    @classmethod
    def directory(cls) -> Path:
        return Path(inspect.getfile(cls)).parent

    @classmethod
    @functools.cache
    def group(cls) -> type[Any]:
        """Its own settings and its overrides."""
        prefix, container = cls.directory().name, cls.workload[2]
        fields = [(f"{prefix}_{name}", Any, overrides.declared(name, container)) for name in cls.overridable]
        return dataclasses.make_dataclass(cls.Settings.__name__, fields, bases=(cls.Settings,), frozen=True)

    @classmethod
    def usual_version(cls, kubernetes: str) -> str:
        return cls.newest

    @property
    def version(self) -> str:
        recorded = self.cluster.versions.get(self.component)
        given = self.cluster.hosts[0].values.get(f"{self.component}_version")
        return given or recorded or self.usual_version(self.cluster.versions["kubernetes"])

    @property
    def enabled(self) -> bool:
        return self.cluster.settings.kube_network_plugin == self.network

    @property
    def uses_helm(self) -> bool:
        return False

    def steps(self, template: Template) -> list[Step]:
        """It works when the workloads of each step, and those that its proofs name, have rolled out."""
        return []

    def check(self, problems: Problems) -> None:
        """Called only if it is enabled."""

    def ports(self) -> list[str]:
        """Those at which its pods call other nodes, such as 8472/udp, or 4/ip for a whole protocol."""
        return []

    def node_annotations(self, host: Host) -> dict[str, str]:
        """Those that its pods read from their Node."""
        return {}

    def more_images(self) -> list[str]:
        """Those that it runs although no container of its manifests names them."""
        return []

    def notes(self) -> list[str]:
        return []

    def smoke_checks(self) -> list[str]:
        """The checks of the smoke test that it makes possible."""
        return []

    def step(self, suffix: str = "", **fields: Any) -> Step:
        return Step(name=f"{BUILT_IN}{self.title}{suffix}", title=self.title, **fields)

    def heritage(self, stays_foreign: bool) -> dict[str, Any]:
        """The fields of a step whose objects kubeadm makes too."""
        is_adopted = bool(self.cluster.record.adoption)
        return {"is_foreign": is_adopted and stays_foreign, "inherits": is_adopted}

    def rendered(self, **values: Any) -> list[dict[str, Any]]:
        """The objects of manifests.yml.j2. Each {{ value }} is written as JSON, so text stays text."""
        template = compiled(self.directory() / "manifests.yml.j2", finalize=as_json)
        return list(yaml.load_all(template.render(values), yaml.CSafeLoader))

    def remote(self, url: str, sha256: str = "") -> Source:
        settings = self.cluster.settings
        digest = (settings.download_checksums.get(url) or sha256).removeprefix("sha256:")
        return Source(shown(url), url=catalogue.mirrored(url, settings), sha256=digest)

    def upstream_sources(self) -> list[Source]:
        version = self.version if self.upstream else ""
        return [self.remote(url.format(version), pins.get(version, "")) for url, pins in self.upstream.items()]

    def sources(self, entry: Entry, template: Template) -> list[Source]:
        """The manifests that an operator's entry names."""
        if "url" in entry:
            return [self.remote(entry["url"], entry.get("sha256", ""))]
        if "template" in entry:
            local.read_text(Path(entry["template"]))
            return [local.checked(entry["template"], template(entry["template"]))]
        if "definition" in entry:
            return [local.checked("its definition", yaml.safe_dump_all(json.loads(as_json(entry["definition"]))))]
        if "kustomize" in entry:
            return [local.kustomization(Path(entry["kustomize"]))]
        return local.manifests(Path(entry["file"]))

    def check_sources(self, setting: str, entry: Entry, problems: Problems) -> None:
        try:
            # A template can only be found here. What it gives is judged when the order is made.
            found = self.sources(entry, lambda path: "")
        except Failure as error:
            problems.refuse(f"{setting}: {error}", setting=setting)
        else:
            self.warn_if_unverified(setting, found[0], problems)

    def warn_if_unverified(self, setting: str, source: Source, problems: Problems) -> None:
        if source.url and not source.sha256:
            problems.warn(f"{setting}: nothing verifies {source.name}. Give its sha256.")

    def chart(self, repository: str, name: str, sha256: str = "") -> Source:
        """A chart in a repository, whose index has the digest."""
        return Source(name, url=catalogue.mirrored(repository, self.cluster.settings), sha256=sha256)

    @property
    def usable_nodes(self) -> list[Host]:
        """Those that take a pod which tolerates the control plane."""
        return [
            host
            for host in self.cluster.nodes
            if all(
                taint["effect"] == "PreferNoSchedule" or {**taint, "operator": "Exists"} in CONTROL_PLANE_TOLERATIONS
                for taint in host.settings.node_taints
            )
        ]

    def replicas(self, wanted: int) -> int:
        return max(1, min(wanted, len(self.usable_nodes)))
