"""flannel, the default pod network."""

from __future__ import annotations

import json
from dataclasses import dataclass
from typing import Any

from ....module_utils.addons.order import Step
from ...catalogue import numbers
from ...cluster.spec import Host
from ...problems import Problems
from ...settings import kinds
from ...settings.core import CUTS_OFF_PODS
from ...settings.declaration import setting
from ..base import Addon, Template

OLDEST = "0.28.9"
# For IPv4 and for IPv6.
WIREGUARD_PORTS = (51820, 51821)
PLUGIN_IMAGE = "ghcr.io/flannel-io/flannel-cni-plugin:v1.9.1-flannel3"
CNI_CONFIGURATION = {
    "name": "cbr0",
    "cniVersion": "0.3.1",
    "plugins": [
        {"type": "flannel", "delegate": {"hairpinMode": True, "isDefaultGateway": True}},
        {"type": "portmap", "capabilities": {"portMappings": True}},
    ],
}


@dataclass(frozen=True)
class FlannelSettings:
    flannel_version: str | None = setting(kinds.version, None, "Version of flannel. Unset, it stays as recorded.")
    flannel_backend_type: str = setting(
        kinds.choice("vxlan", "host-gw", "wireguard"),
        "vxlan",
        "`vxlan` needs a UDP port between nodes; `host-gw` needs all nodes on one layer 2 network; "
        "`wireguard` encrypts.",
        fixed=CUTS_OFF_PODS,
    )
    flannel_vxlan_port: int = setting(
        kinds.port,
        8472,
        "UDP port of VXLAN. While a change rolls out, nodes on different ports miss each other's pods.",
    )
    flannel_vxlan_direct_routing: bool = setting(kinds.boolean, False, "Use VXLAN only between nodes of two networks.")
    flannel_checksum_offload: bool = setting(
        kinds.boolean, False, "Leave the checksums of VXLAN to the network card. Some, such as VMware's, spoil them."
    )


class Flannel(Addon[FlannelSettings]):
    Settings = FlannelSettings
    network = "flannel"
    workload = ("DaemonSet", "kube-flannel-ds", "kube-flannel")
    component, newest = "flannel", "0.28.9"

    def steps(self, template: Template) -> list[Step]:
        core = self.cluster.settings
        network = {
            "Network": core.kube_pods_subnet,
            **({"EnableIPv6": True, "IPv6Network": core.kube_pods_subnet_ipv6} if core.ipv6_stack else {}),
            "EnableNFTables": False,
            "Backend": self._backend(),
        }
        definitions = self.rendered(
            image=f"ghcr.io/flannel-io/flannel:v{self.version}",
            plugin_image=PLUGIN_IMAGE,
            cni_conf=json.dumps(CNI_CONFIGURATION, indent=2),
            net_conf=json.dumps(network, indent=2),
            balancer_port=str(core.kube_apiserver_local_port),
        )
        return [self.step(definitions=definitions)]

    def check(self, problems: Problems) -> None:
        if numbers(self.version) < numbers(OLDEST):
            problems.refuse(
                f"flannel_version is {self.version}, which has no readiness probe. Use {OLDEST} or later.",
                setting="flannel_version",
            )
        for host in self.cluster.nodes:
            if host.observation and host.interface and host.interface6 not in ("", host.interface):
                problems.refuse(
                    f"ip6 is on {host.interface6} and ip on {host.interface}, but flannel uses one interface. "
                    f"Set ip6 to an address of {host.interface}.",
                    host.name,
                    setting="ip6",
                )

    def node_annotations(self, host: Host) -> dict[str, str]:
        # Without it flannel takes the first address of the interface, which other nodes may have no route to.
        return {"flannel.alpha.coreos.com/node-public-ipv6": host.address6} if host.address6 else {}

    def ports(self) -> list[str]:
        wireguard = WIREGUARD_PORTS[: len(self.cluster.settings.pod_ranges)]
        ports = {"vxlan": (self.settings.flannel_vxlan_port,), "wireguard": wireguard}
        return [f"{port}/udp" for port in ports.get(self.settings.flannel_backend_type, ())]

    def _backend(self) -> dict[str, Any]:
        kind = self.settings.flannel_backend_type
        direct = {"DirectRouting": True} if self.settings.flannel_vxlan_direct_routing else {}
        # Also the default: without a port, flannel keeps a device that has another.
        return {"Type": kind, **({"Port": self.settings.flannel_vxlan_port, **direct} if kind == "vxlan" else {})}


ADDON = Flannel
