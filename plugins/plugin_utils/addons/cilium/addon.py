"""Cilium, as a Helm release."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ....module_utils.addons.order import Release, Step
from ....module_utils.apply.objects import dig
from ...settings import kinds
from ...settings.declaration import setting
from ...settings.parser import merged
from ..base import Addon, Template
from ..kube_proxy.addon import KubeProxy

HEALTH, HUBBLE, WIREGUARD = "4240/tcp", "4244/tcp", "51871/udp"


@dataclass(frozen=True)
class CiliumSettings:
    cilium_version: str | None = setting(kinds.version, None, "Version of the chart. Unset, it stays as recorded.")
    cilium_values: dict[str, Any] = setting(
        kinds.mapping, {}, "Merged into the chart's values.", secret=True, aliases=("cilium_extra_values",)
    )

    @property
    def encryption(self) -> str:
        if not dig(self.cilium_values, "encryption", "enabled"):
            return ""
        return str(dig(self.cilium_values, "encryption", "type") or "ipsec")


class Cilium(Addon[CiliumSettings]):
    Settings = CiliumSettings
    network = "cilium"
    workload = ("DaemonSet", "cilium", "cilium-agent")
    component, newest = "cilium", "1.20.0"

    @property
    def uses_helm(self) -> bool:
        return True

    def steps(self, template: Template) -> list[Step]:
        domain = self.cluster.settings.dns_domain
        replaces = not KubeProxy(self.cluster).enabled
        has_host_ports = self.settings.cilium_values.get("kubeProxyReplacement", replaces) in (True, "true")
        ours = {
            # Cilium's own pool, 10.0.0.0/8, would overlap the Services.
            "ipam": {"mode": "kubernetes"},
            **({"ipv6": {"enabled": True}} if self.cluster.settings.ipv6_stack else {}),
            "k8sServiceHost": "127.0.0.1",
            "k8sServicePort": self.cluster.settings.kube_apiserver_local_port,
            "kubeProxyReplacement": replaces,
            # Unless it replaces kube-proxy, Cilium leaves hostPort to this plugin.
            **({} if has_host_ports else {"cni": {"chainingMode": "portmap"}}),
            **({"hubble": {"peerService": {"clusterDomain": domain}}} if domain != "cluster.local" else {}),
            "rollOutCiliumPods": True,
            "envoy": {"rollOutPods": True},
            "operator": {"replicas": self.replicas(2), "rollOutPods": True},
        }
        values = merged(ours, self.settings.cilium_values)
        release = Release("cilium", self.chart("https://helm.cilium.io", "cilium"), self.version, values)
        return [self.step(namespace="kube-system", release=release, preset=ours)]

    def ports(self) -> list[str]:
        values = self.settings.cilium_values
        tunnel = values.get("tunnelPort") or (6081 if values.get("tunnelProtocol") == "geneve" else 8472)
        wanted = {
            f"{tunnel}/udp": values.get("routingMode") != "native",
            HEALTH: True,
            HUBBLE: dig(values, "hubble", "relay", "enabled"),
            WIREGUARD: self.settings.encryption == "wireguard",
        }
        return [port for port in wanted if wanted[port]]


ADDON = Cilium
