"""Calico from its manifest."""

from __future__ import annotations

import json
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
# The probes' commands differ between versions, and each ends with BIRD's argument.
WITHOUT_BIRD = [
    {"op": "remove", "path": f"/spec/template/spec/containers/0/{probe}Probe/exec/command/-1"}
    for probe in ("liveness", "readiness")
]

mode = kinds.Kind(" | ".join(MODES.values()), lambda value: MODES[kinds.choice(*MODES).parse(value)])
detection = kinds.matching(
    "method",
    r"kubernetes-internal-ip|first-found|(can-reach|interface|skip-interface|cidr)=.+",
    "Use kubernetes-internal-ip, first-found, can-reach=HOST, interface=REGEX, skip-interface=REGEX or cidr=RANGE.",
)
variables = kinds.mapping_of(kinds.matching("name", r"[A-Za-z_]\w*", "Give the name of a variable."), kinds.text)
IN_THE_POOL = "Calico makes its pool once"


@dataclass(frozen=True)
class CalicoSettings:
    calico_version: str | None = setting(kinds.version, None, "Version of Calico. Unset, it stays as recorded.")
    calico_vxlan_mode: str = setting(
        mode, "Always", "When Calico wraps packets in VXLAN (UDP 4789).", fixed=CUTS_OFF_PODS
    )
    calico_ipip_mode: str = setting(
        mode, "Never", "When it wraps them in IP-in-IP, with BGP (TCP 179).", fixed=CUTS_OFF_PODS
    )
    calico_pool_blocksize: int = setting(
        kinds.integer(20, 32), 26, "Prefix length of the blocks of addresses that nodes take.", fixed=IN_THE_POOL
    )
    calico_nat_outgoing: bool = setting(
        kinds.boolean, True, "Masquerade pods' traffic that leaves the pod range.", fixed=IN_THE_POOL
    )
    calico_veth_mtu: int = setting(kinds.integer(0, 65535), 0, "MTU of pods and tunnels. With 0 Calico works it out.")
    calico_ip_auto_method: str = setting(
        detection, "kubernetes-internal-ip", "How a node finds the address for pods' traffic. By default it is `ip`."
    )
    calico_wireguard_enabled: bool = setting(
        kinds.boolean, False, "Encrypt pods' traffic between nodes (UDP 51820). Not with `calico-tigera`."
    )
    calico_node_extra_envs: dict[str, str] = setting(
        variables, {}, "Variables of calico-node, such as Felix's settings. Not with `calico-tigera`."
    )

    @property
    def ports(self) -> list[str]:
        given = self.calico_node_extra_envs
        encrypted = [f"{given.get('FELIX_WIREGUARDLISTENINGPORT', 51820)}/udp"] if self.calico_wireguard_enabled else []
        if self.calico_vxlan_mode != "Never":
            return [f"{given.get('FELIX_VXLANPORT', 4789)}/udp", *encrypted]
        return ["179/tcp", *(["4/ip"] if self.calico_ipip_mode != "Never" else ()), *encrypted]

    def check(self, pods: str, problems: Problems) -> None:
        if self.calico_pool_blocksize < int(pods.partition("/")[2]):
            problems.refuse(
                f"calico_pool_blocksize is {self.calico_pool_blocksize}, so no block fits in kube_pods_subnet {pods}. "
                "Give a longer prefix.",
                setting="calico_pool_blocksize",
            )
        if not all(port.partition("/")[0].isdecimal() for port in self.ports):
            problems.refuse(
                "calico_node_extra_envs has a port that is no number. Give a number.", setting="calico_node_extra_envs"
            )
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
        own, usual = self.settings, CalicoSettings()
        unusual = {
            "CALICO_IPV4POOL_BLOCK_SIZE": "calico_pool_blocksize",
            "CALICO_IPV4POOL_NAT_OUTGOING": "calico_nat_outgoing",
            "FELIX_WIREGUARDENABLED": "calico_wireguard_enabled",
        }
        environment = {
            # Calico would look for kubeadm's ConfigMap, and then take 192.168.0.0/16.
            "CALICO_IPV4POOL_CIDR": self.cluster.settings.kube_pods_subnet,
            "CALICO_IPV4POOL_VXLAN": self.settings.calico_vxlan_mode,
            "CALICO_IPV4POOL_IPIP": self.settings.calico_ipip_mode,
            "IP_AUTODETECTION_METHOD": own.calico_ip_auto_method,
            **{n: json.dumps(getattr(own, s)) for n, s in unusual.items() if getattr(own, s) != getattr(usual, s)},
        }
        given = own.calico_node_extra_envs
        env: list[dict[str, Any]] = [{"name": n, "value": v} for n, v in environment.items() if n not in given]
        # Upstream takes some from its ConfigMap.
        env += [{"name": name, "value": value, "valueFrom": None} for name, value in given.items()]
        config = {"veth_mtu": str(own.calico_veth_mtu)} if own.calico_veth_mtu else {}
        patches: list[Any] = []
        if self.settings.calico_vxlan_mode != "Never":
            # VXLAN needs no BGP, so BIRD is neither started nor probed.
            config["calico_backend"] = "vxlan"
            patches.append({"target": {"kind": "DaemonSet", "name": "calico-node"}, "patch": WITHOUT_BIRD})
        if config:
            patches.append({"target": {"kind": "ConfigMap", "name": "calico-config"}, "patch": {"data": config}})
        patches.append(pod_patch("DaemonSet", "calico-node", {"containers": [{"name": "calico-node", "env": env}]}))
        return [self.step(sources=self.upstream_sources(), patches=patches)]

    def check(self, problems: Problems) -> None:
        self.settings.check(self.cluster.settings.kube_pods_subnet, problems)
        if self.cluster.settings.ipv6_stack:
            problems.refuse(
                "ipv6_stack is true, which calico's manifest is not made for. Use calico-tigera.", setting="ipv6_stack"
            )

    def ports(self) -> list[str]:
        return self.settings.ports


ADDON = Calico
