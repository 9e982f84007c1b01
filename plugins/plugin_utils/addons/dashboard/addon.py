"""A dashboard: Headlamp as a Helm release, or another from a URL."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ....module_utils.addons.order import Release, Source, Step
from ...problems import Problems
from ...settings import kinds
from ...settings.declaration import setting
from ...settings.parser import merged
from .. import overrides
from ..base import NETWORK, TOLERATIONS, Addon, Template

REPOSITORY = "https://kubernetes-sigs.github.io/headlamp"


@dataclass(frozen=True)
class DashboardSettings:
    dashboard_enabled: bool | None = setting(kinds.boolean, None, "Run a dashboard. Unset: only with `dashboard_url`.")
    dashboard_url: str | None = setting(kinds.url, None, "Manifests of a dashboard to apply in place of Headlamp.")
    dashboard_sha256: str | None = setting(kinds.sha256, None, "Digest of what `dashboard_url` holds.")
    headlamp_version: str | None = setting(kinds.version, None, "Version of the chart. Unset, it stays as recorded.")
    headlamp_values: dict[str, Any] = setting(kinds.mapping, {}, "Merged into the chart's values.", secret=True)


class Dashboard(Addon[DashboardSettings]):
    Settings = DashboardSettings
    needs = ("coredns", NETWORK)
    workload = ("Deployment", "headlamp", "headlamp")
    component, newest = "headlamp", "0.45.0"

    @property
    def enabled(self) -> bool:
        switch = self.settings.dashboard_enabled
        return bool(self.settings.dashboard_url) if switch is None else switch

    @property
    def uses_helm(self) -> bool:
        return not self.settings.dashboard_url

    def steps(self, template: Template) -> list[Step]:
        if other := self._other():
            return [self.step(sources=[other])]
        # The chart would make its own account cluster-admin.
        ours = {"clusterRoleBinding": {"create": False}, "tolerations": TOLERATIONS}
        values = merged(ours, self.settings.headlamp_values)
        release = Release("headlamp", self.chart(REPOSITORY, "headlamp"), self.version, values)
        return [self.step(namespace="kube-system", release=release, preset=ours)]

    def check(self, problems: Problems) -> None:
        if other := self._other():
            self.warn_if_unverified("dashboard_url", other, problems)
            for name in sorted(self.overrides.keys() & overrides.OF_WORKLOAD):
                problems.refuse(
                    f"dashboard_{name} does not apply to dashboard_url. Use dashboard_patches.",
                    setting=f"dashboard_{name}",
                )

    def notes(self) -> list[str]:
        reach = "Headlamp is not exposed. Reach it with: kubectl -n kube-system port-forward service/headlamp 8080:80"
        return [] if self.settings.dashboard_url or self.settings.headlamp_values else [reach]

    def _other(self) -> Source | None:
        url = self.settings.dashboard_url
        return self.remote(url, self.settings.dashboard_sha256 or "") if url else None


ADDON = Dashboard
