"""What an add-on is: a directory whose `addon.py` has one subclass of `Addon`, named ADDON."""

from __future__ import annotations

import inspect
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar

import jinja2
import yaml

from ...module_utils.addons.order import BUILT_IN, Source, Step
from ...module_utils.download import shown
from .. import catalogue
from ..problems import Problems
from ..spec import Cluster, Host

S = TypeVar("S")
Template = Callable[[str], str]
# In `needs`: whichever add-on gives the pod network, and all add-ons that do not themselves need everything.
NETWORK = "network"
EVERYTHING = "everything"
CONTROL_PLANE_TOLERATIONS = [
    {"key": f"node-role.kubernetes.io/{role}", "operator": "Exists", "effect": "NoSchedule"}
    for role in ("control-plane", "master")
]


class Addon(Generic[S]):
    Settings: type[S]
    # Add-ons that must work before this one can.
    needs: ClassVar[tuple[str, ...]] = ()
    is_network: ClassVar[bool] = False
    # Whether its first step takes <name>_patches and <name>_images.
    takes_overrides: ClassVar[bool] = True
    # Kind, name and container that <name>_resources and <name>_nodeselector are for.
    workload: ClassVar[tuple[str, str, str]] = ("", "", "")

    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self.settings = cluster.settings_of(self.Settings)
        self.directory = Path(inspect.getfile(type(self))).parent
        self.name = self.directory.name
        self.title = self.name.replace("_", "-")

    @property
    def enabled(self) -> bool:
        return self.is_network and self.cluster.settings.kube_network_plugin == self.title

    @property
    def uses_helm(self) -> bool:
        return False

    def steps(self, template: Template) -> list[Step]:
        """It works when the workloads of each step, and those that its proofs name, have rolled out."""
        return []

    def check(self, problems: Problems) -> None:
        """Called only if it is enabled."""

    def notes(self) -> list[str]:
        return []

    def step(self, suffix: str = "", **fields: Any) -> Step:
        return Step(name=f"{BUILT_IN}{self.title}{suffix}", title=self.title, **fields)

    def rendered(self, **values: Any) -> list[dict[str, Any]]:
        """The objects of manifests.yml.j2. Each {{ value }} is written as JSON, so text stays text."""
        template = jinja2.Template(
            (self.directory / "manifests.yml.j2").read_text(),
            undefined=jinja2.StrictUndefined,
            finalize=lambda value: json.dumps(value, ensure_ascii=False),
        )
        return list(yaml.safe_load_all(template.render(values)))

    def remote(self, url: str, sha256: str = "") -> Source:
        settings = self.cluster.settings
        digest = (settings.download_checksums.get(url) or sha256).removeprefix("sha256:")
        return Source(shown(url), url=catalogue.mirrored(url, settings), sha256=digest)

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
