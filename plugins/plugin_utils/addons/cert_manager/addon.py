"""cert-manager, as a Helm release."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, ClassVar

from ....module_utils.addons.order import Release, Step
from ....module_utils.apply.objects import reference
from ...settings import kinds
from ...settings.declaration import setting
from ...settings.parser import merged
from ..base import NETWORK, TOLERATIONS, Addon, Template
from ..gateway_api.addon import GatewayApi

NAME = "cert-manager"


@dataclass(frozen=True)
class CertManagerSettings:
    cert_manager_enabled: bool = setting(kinds.boolean, False, "Run cert-manager.")
    cert_manager_version: str | None = setting(
        kinds.version, None, "Version of the chart. Unset, it stays as recorded."
    )
    cert_manager_values: dict[str, Any] = setting(kinds.mapping, {}, "Merged into the chart's values.", secret=True)


class CertManager(Addon[CertManagerSettings]):
    Settings = CertManagerSettings
    needs = ("coredns", "kube_proxy", NETWORK, "gateway_api")
    workload = ("Deployment", NAME, "cert-manager-controller")
    component, newest = "cert_manager", "1.21.3"
    leftovers: ClassVar = [
        reference("v1", "Secret", NAME, f"{NAME}-webhook-ca"),
        reference("v1", "Namespace", "", NAME),
    ]

    @property
    def enabled(self) -> bool:
        # Two would fight over every certificate.
        releases = self.cluster.hosts[0].values.get("kube_helm_releases", ())
        has_own = any(each["name"] == NAME or each.get("chart", "").rpartition("/")[2] == NAME for each in releases)
        return self.settings.cert_manager_enabled and not has_own

    @property
    def uses_helm(self) -> bool:
        return True

    def steps(self, template: Template) -> list[Step]:
        placed = {"tolerations": TOLERATIONS}
        ours = {
            "crds": {"enabled": True},
            # Not kube-system, so that the leases leave with it.
            "global": {"leaderElection": {"namespace": NAME}},
            **placed,
            **dict.fromkeys(("webhook", "cainjector", "startupapicheck"), placed),
            **({"config": {"gatewayAPI": {"enabled": True}}} if GatewayApi(self.cluster).enabled else {}),
        }
        values = merged(ours, self.settings.cert_manager_values)
        release = Release(NAME, self.chart("https://charts.jetstack.io", NAME), f"v{self.version}", values)
        # Helm waits for a hook of the chart, which needs a working cluster.
        return [self.step(namespace=NAME, release=release, preset=ours, gated=True)]

    def more_images(self) -> list[str]:
        return [f"quay.io/jetstack/cert-manager-acmesolver:v{self.version}"]


ADDON = CertManager
