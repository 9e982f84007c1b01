"""Calico from its manifest."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, ClassVar

from ....module_utils.addons.order import Step
from ...problems import Problems
from ...settings import kinds
from ...settings.core import CUTS_OFF_PODS
from ...settings.declaration import setting
from ..base import Addon, Template
from ..overrides import pod_patch

MANIFESTS = "https://raw.githubusercontent.com/projectcalico/calico/v{}/manifests"
MODES = {mode.lower(): mode for mode in ("Always", "CrossSubnet", "Never")}

mode = kinds.Kind(" | ".join(MODES.values()), lambda value: MODES[kinds.choice(*MODES).parse(value)])


@dataclass(frozen=True)
class CalicoSettings:
    calico_version: str | None = setting(kinds.version, None, "Version of Calico. Unset, it stays as recorded.")
    calico_vxlan_mode: str = setting(
        mode, "Always", "When Calico wraps packets in VXLAN (UDP 4789).", fixed=CUTS_OFF_PODS
    )
    calico_ipip_mode: str = setting(
        mode, "Never", "When it wraps them in IP-in-IP, with BGP (TCP 179).", fixed=CUTS_OFF_PODS
    )

    @property
    def ports(self) -> list[str]:
        if self.calico_vxlan_mode != "Never":
            return ["4789/udp"]
        return ["179/tcp"] if self.calico_ipip_mode == "Never" else ["179/tcp", "4/ip"]

    def check(self, problems: Problems) -> None:
        if "Never" not in (self.calico_vxlan_mode, self.calico_ipip_mode):
            problems.refuse(
                "Calico uses VXLAN or IP-in-IP. Set calico_vxlan_mode or calico_ipip_mode to Never.",
                setting="calico_vxlan_mode",
            )


class Calico(Addon[CalicoSettings]):
    Settings = CalicoSettings
    network = "calico"
    needs = ("kube_proxy",)
    workload = ("DaemonSet", "calico-node", "calico-node")
    component, newest = "calico", "3.32.1"
    upstream: ClassVar = {
        f"{MANIFESTS}/calico.yaml": {"3.32.1": "a1df919d9721cf667accdc3e72848911b0cb25cfab7d2478ad0c996302c95744"}
    }

    def steps(self, template: Template) -> list[Step]:
        environment = {
            # Calico would look for kubeadm's ConfigMap, and then take 192.168.0.0/16.
            "CALICO_IPV4POOL_CIDR": self.cluster.settings.kube_pods_subnet,
            "CALICO_IPV4POOL_VXLAN": self.settings.calico_vxlan_mode,
            "CALICO_IPV4POOL_IPIP": self.settings.calico_ipip_mode,
            "IP_AUTODETECTION_METHOD": "kubernetes-internal-ip",
        }
        node: dict[str, Any] = {"name": "calico-node", "env": [{"name": n, "value": v} for n, v in environment.items()]}
        patches = []
        if self.settings.calico_vxlan_mode != "Never":
            # VXLAN needs no BGP, so BIRD is neither started nor probed.
            backend = {"data": {"calico_backend": "vxlan"}}
            patches.append({"target": {"kind": "ConfigMap", "name": "calico-config"}, "patch": backend})
            node["livenessProbe"] = {"exec": {"command": ["/bin/calico-node", "-felix-live"]}}
            node["readinessProbe"] = {"exec": {"command": ["/bin/calico-node", "-felix-ready"]}}
        patches.append(pod_patch("DaemonSet", "calico-node", {"containers": [node]}))
        return [self.step(sources=self.upstream_sources(), patches=patches)]

    def check(self, problems: Problems) -> None:
        self.settings.check(problems)
        if self.cluster.settings.ipv6_stack:
            problems.refuse(
                "ipv6_stack is true, which calico's manifest is not made for. Use calico-tigera.", setting="ipv6_stack"
            )

    def ports(self) -> list[str]:
        return self.settings.ports


ADDON = Calico
