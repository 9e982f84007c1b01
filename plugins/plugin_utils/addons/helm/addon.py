"""Helm on the control-plane hosts."""

from __future__ import annotations

from dataclasses import dataclass

from ...settings import kinds
from ...settings.declaration import setting
from ..base import Addon


@dataclass(frozen=True)
class HelmSettings:
    helm_enabled: bool = setting(kinds.boolean, False, "Install Helm even if no release needs it.")
    helm_version: str | None = setting(
        kinds.version, None, "Version of Helm. Unset, it keeps the cluster's; a new cluster gets the catalogue's."
    )


class Helm(Addon[HelmSettings]):
    Settings = HelmSettings
    overridable = ()

    @property
    def enabled(self) -> bool:
        return self.settings.helm_enabled

    @property
    def uses_helm(self) -> bool:
        return True


ADDON = Helm
