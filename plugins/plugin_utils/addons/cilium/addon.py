"""Cilium, as a Helm release."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ....module_utils.addons.order import Release, Step
from ...settings import kinds
from ...settings.declaration import setting
from ...settings.parser import merged
from ..base import Addon, Template
from ..kube_proxy.addon import KubeProxy


@dataclass(frozen=True)
class CiliumSettings:
    cilium_version: str | None = setting(kinds.version, None, "Version of the chart. Unset, it stays as recorded.")
    cilium_values: dict[str, Any] = setting(
        kinds.mapping, {}, "Merged into the chart's values.", secret=True, aliases=("cilium_extra_values",)
    )


class Cilium(Addon[CiliumSettings]):
    Settings = CiliumSettings
    network = "cilium"
    workload = ("DaemonSet", "cilium", "cilium-agent")
    component, newest = "cilium", "1.20.0"

    @property
    def uses_helm(self) -> bool:
        return True

    def steps(self, template: Template) -> list[Step]:
        ours = {
            # Cilium's own pool, 10.0.0.0/8, would overlap the Services.
            "ipam": {"mode": "kubernetes"},
            **({"ipv6": {"enabled": True}} if self.cluster.settings.ipv6_stack else {}),
            "k8sServiceHost": "127.0.0.1",
            "k8sServicePort": self.cluster.settings.kube_apiserver_local_port,
            "kubeProxyReplacement": not KubeProxy(self.cluster).enabled,
            "rollOutCiliumPods": True,
            "envoy": {"rollOutPods": True},
            "operator": {"replicas": self.replicas(2), "rollOutPods": True},
        }
        values = merged(ours, self.settings.cilium_values)
        release = Release("cilium", self.chart("https://helm.cilium.io", "cilium"), self.version, values)
        return [self.step(namespace="kube-system", release=release, preset=ours)]

    def ports(self) -> list[str]:
        """VXLAN, and the agents' health."""
        return ["8472/udp", "4240/tcp"]


ADDON = Cilium
