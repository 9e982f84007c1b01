"""Any other pod network, from the operator's manifests."""

from __future__ import annotations

from dataclasses import dataclass, replace

from ....module_utils.addons.order import Source, Step
from ...problems import Problems
from ...settings import kinds
from ...settings.declaration import declarations, setting
from .. import entries, overrides
from ..base import Addon, Template
from ..entries import Entry

manifests = kinds.numbered(entries.manifest())


@dataclass(frozen=True)
class CustomNetworkSettings:
    custom_cni_preinstall_manifests: list[Entry] = setting(manifests, [], "Applied first.", secret=True)
    custom_cni_rbac_manifests: list[Entry] = setting(manifests, [], "Applied second.", secret=True)
    custom_cni_manifests: list[Entry] = setting(manifests, [], "The network `custom` itself.", secret=True)


class CustomNetwork(Addon[CustomNetworkSettings]):
    Settings = CustomNetworkSettings
    network = "custom"
    needs = ("kube_proxy",)
    overridable = overrides.OF_MANIFESTS

    def steps(self, template: Template) -> list[Step]:
        # One set, so that a bad source in any list holds back all three, and an object may move between them.
        lists: dict[str, list[Source]] = {name: [] for name in declarations(self.Settings)}
        for name, entry in self._entries():
            found = self.sources(entry, template)
            lists[name] += [replace(found[0], name=f"a definition in {name}")] if "definition" in entry else found
        *ahead, _ = ([source.name for source in sources] for sources in lists.values())
        return [self.step(sources=[source for sources in lists.values() for source in sources], ahead=ahead)]

    def check(self, problems: Problems) -> None:
        if not self.settings.custom_cni_manifests:
            problems.refuse(
                "kube_network_plugin is custom, but custom_cni_manifests is empty. Give URLs or files.",
                setting="kube_network_plugin",
            )
        for name, entry in self._entries():
            self.check_sources(name, entry, problems)

    def _entries(self) -> list[tuple[str, Entry]]:
        return [(name, entry) for name in declarations(self.Settings) for entry in getattr(self.settings, name)]


ADDON = CustomNetwork
