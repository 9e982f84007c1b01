"""Calico through the Tigera operator. It shares the settings of the other Calico."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, ClassVar

from ....module_utils.addons.order import Step
from ....module_utils.apply.objects import reference
from ...catalogue import minor
from ...problems import Problems
from ...settings import kinds
from ...settings.declaration import setting
from ...settings.parser import merged
from ..base import Addon, Template
from ..calico.addon import MANIFESTS, Calico, CalicoSettings
from ..overrides import pod_patch

TYPHA = "5473/tcp"
STARTED_BY_THE_OPERATOR = (
    "node",
    "cni",
    "typha",
    "kube-controllers",
    "csi",
    "node-driver-registrar",
    "pod2daemon-flexvol",
)


@dataclass(frozen=True)
class TigeraSettings:
    calico_tigera_installation: dict[str, Any] = setting(kinds.mapping, {}, "Merged into the Installation's `spec`.")


class CalicoTigera(Addon[TigeraSettings]):
    Settings = TigeraSettings
    network = "calico-tigera"
    needs = ("kube_proxy",)
    workload = ("Deployment", "tigera-operator", "tigera-operator")
    component, newest = Calico.component, Calico.newest
    upstream: ClassVar = {
        f"{MANIFESTS}/operator-crds.yaml": {
            "3.32.1": "192f8b2d934ef24b62e86b7e1a6e1762d1c8af26a916f78057bc13fa5ed60f71"
        },
        f"{MANIFESTS}/tigera-operator.yaml": {
            "3.32.1": "f18e073794207d372606bc3ea6f8fd73972f86d6828f4ba666dfe0d4aa8ab07f"
        },
    }

    def steps(self, template: Template) -> list[Step]:
        # We apply the CRDs. If the operator wrote them too, the two would take turns.
        operator = {"containers": [{"name": "tigera-operator", "args": ["-manage-crds=false"]}]}
        installation = {
            "apiVersion": "operator.tigera.io/v1",
            "kind": "Installation",
            "metadata": {"name": "default"},
            "spec": merged({"calicoNetwork": self._network()}, self.settings.calico_tigera_installation),
        }
        step = self.step(
            sources=self.upstream_sources(),
            definitions=[installation],
            patches=[pod_patch("Deployment", "tigera-operator", operator)],
            proofs=[
                reference("apps/v1", "DaemonSet", "calico-system", "calico-node"),
                reference("apps/v1", "Deployment", "calico-system", "calico-kube-controllers"),
            ],
        )
        return [step]

    def check(self, problems: Problems) -> None:
        shared = self.cluster.settings_of(CalicoSettings)
        shared.check(self.cluster.settings.kube_pods_subnet, problems)
        for name in (name for name in ("calico_wireguard_enabled", "calico_node_extra_envs") if getattr(shared, name)):
            problems.refuse(
                f"{name} is set, which calico-tigera does not take. Give Felix's settings, such as wireguardEnabled, "
                "as a FelixConfiguration in kube_extra_manifests.",
                setting=name,
            )
        if self.cluster.settings.bundle_dir and not (self._images_are_known or self.cluster.settings.bundle_images):
            problems.refuse(
                "The images that this Calico's operator starts are not known. List them in bundle_images.",
                setting="bundle_images",
            )

    def _network(self) -> dict[str, Any]:
        modes = self.cluster.settings_of(CalicoSettings)
        is_vxlan = modes.calico_vxlan_mode != "Never"
        wrapping, mode = ("VXLAN", modes.calico_vxlan_mode) if is_vxlan else ("IPIP", modes.calico_ipip_mode)
        # With every default spelled out: the operator writes them into the list, which is replaced as a whole.
        pool = {
            "name": "default-ipv4-ippool",
            "cidr": self.cluster.settings.kube_pods_subnet,
            "encapsulation": {"Always": wrapping, "CrossSubnet": f"{wrapping}CrossSubnet", "Never": "None"}[mode],
            "blockSize": modes.calico_pool_blocksize,
            "natOutgoing": "Enabled" if modes.calico_nat_outgoing else "Disabled",
            "nodeSelector": "all()",
            "allowedUses": ["Workload", "Tunnel"],
            "assignmentMode": "Automatic",
            "disableBGPExport": False,
            "disableNewAllocations": False,
        }
        core, by_node = self.cluster.settings, _detection("kubernetes-internal-ip")
        pool6 = {**pool, "name": "default-ipv6-ippool", "cidr": core.kube_pods_subnet_ipv6, "blockSize": 122}
        pool6["natOutgoing"] = "Enabled"
        # IP-in-IP does not carry IPv6.
        pool6 |= {} if is_vxlan else {"encapsulation": "None"}
        return {
            "bgp": "Disabled" if is_vxlan else "Enabled",
            "ipPools": [pool, pool6] if core.ipv6_stack else [pool],
            **({"mtu": modes.calico_veth_mtu} if modes.calico_veth_mtu else {}),
            "nodeAddressAutodetectionV4": _detection(modes.calico_ip_auto_method),
            **({"nodeAddressAutodetectionV6": by_node} if core.ipv6_stack else {}),
        }

    def ports(self) -> list[str]:
        return [*self.cluster.settings_of(CalicoSettings).ports, TYPHA]

    def more_images(self) -> list[str]:
        return [f"quay.io/calico/{name}:v{self.version}" for name in STARTED_BY_THE_OPERATOR if self._images_are_known]

    @property
    def _images_are_known(self) -> bool:
        renamed = {"registry", "imagePath", "imagePrefix"}.intersection(self.settings.calico_tigera_installation)
        return minor(self.version) == minor(self.newest) and not renamed


def _detection(method: str) -> dict[str, Any]:
    """The operator's words for those of calico-node."""
    name, _, argument = method.partition("=")
    forms: dict[str, dict[str, Any]] = {
        "kubernetes-internal-ip": {"kubernetes": "NodeInternalIP"},
        "first-found": {"firstFound": True},
        "can-reach": {"canReach": argument},
        "interface": {"interface": argument},
        "skip-interface": {"skipInterface": argument},
        "cidr": {"cidrs": [each.strip() for each in argument.split(",")]},
    }
    return forms[name]


ADDON = CalicoTigera
