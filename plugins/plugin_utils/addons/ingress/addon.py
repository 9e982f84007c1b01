"""Traefik, for Ingresses and Gateways: at the workers' own addresses, or at one of MetalLB's."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ....module_utils.addons.order import Step
from ....module_utils.kube.ingress import BALANCED, NAMESPACE, ON_WORKERS, WORKERS_CLASS
from ...cluster.spec import Host
from ...problems import Problems
from ...settings import kinds
from ...settings.declaration import setting
from ..base import CONTROL_PLANE_TOLERATIONS, NETWORK, Addon, Template
from ..gateway_api.addon import GatewayApi
from ..kube_proxy.addon import KubeProxy
from ..metallb.addon import MetalLb

PORTS = (80, 443)
GATEWAY_CLASS = {
    "apiVersion": "gateway.networking.k8s.io/v1",
    "kind": "GatewayClass",
    "metadata": {"name": "traefik"},
    "spec": {"controllerName": "traefik.io/gateway-controller"},
}


@dataclass(frozen=True)
class IngressSettings:
    ingress_enabled: bool = setting(kinds.boolean, False, "Run Traefik as the default IngressClass.")
    ingress_address: str | None = setting(
        kinds.address, None, "With MetalLB, the address to take from its pools. Unset, MetalLB chooses."
    )
    ingress_extra_args: dict[str, list[str]] = setting(kinds.flags, {}, "More flags for Traefik. They replace ours.")
    traefik_version: str | None = setting(kinds.version, None, "Version of Traefik. Unset, it stays as recorded.")


class Ingress(Addon[IngressSettings]):
    Settings = IngressSettings
    needs = ("kube_proxy", NETWORK, "gateway_api", "metallb")
    workload = ("DaemonSet", "traefik", "traefik")
    component, newest = "traefik", "3.7.9"

    @property
    def enabled(self) -> bool:
        return self.settings.ingress_enabled

    @property
    def service(self) -> str:
        return BALANCED if MetalLb(self.cluster).enabled else ON_WORKERS

    @property
    def nodes(self) -> list[Host]:
        """Tainted control-plane hosts serve only in a cluster that has no other nodes."""
        return [host for host in self.usable_nodes if not host.is_tainted] or self.usable_nodes

    def steps(self, template: Template) -> list[Step]:
        has_gateways, address = GatewayApi(self.cluster).enabled, self.settings.ingress_address
        on_workers = self.service == ON_WORKERS
        definitions = self.rendered(
            namespace=NAMESPACE,
            image=f"docker.io/library/traefik:v{self.version}",
            arguments=self._arguments(has_gateways),
            tolerations=CONTROL_PLANE_TOLERATIONS if all(host.is_tainted for host in self.nodes) else [],
            gateway_rules=has_gateways,
            service=self.service,
            annotations={"metallb.io/loadBalancerIPs": address} if address else {},
            balancer_class=WORKERS_CLASS if on_workers else "",
        )
        gateways = [self.step("-gateways", definitions=[GATEWAY_CLASS], gated=True)] if has_gateways else []
        return [self.step(definitions=definitions), *gateways]

    def _arguments(self, has_gateways: bool) -> list[str]:
        ours: dict[str, Any] = {
            "global.checkNewVersion": "false",
            "ping": "true",
            "entryPoints.traefik.address": ":8080",
            "entryPoints.websecure.http.tls": "true",
            "providers.kubernetesIngress.allowEmptyServices": "true",
            "providers.kubernetesIngress.strictPrefixMatching": "true",
            "providers.kubernetesIngress.ingressEndpoint.publishedService": f"{NAMESPACE}/{self.service}",
        }
        for name, port in zip(("web", "websecure"), PORTS, strict=True):
            # A Gateway's listener finds its entry point by the port.
            ours[f"entryPoints.{name}.address"] = f":{port}"
            ours[f"entryPoints.{name}.asDefault"] = "true"
            ours[f"entryPoints.{name}.transport.lifeCycle.graceTimeOut"] = "40s"
        if has_gateways:
            ours["providers.kubernetesGateway.statusAddress.service.namespace"] = NAMESPACE
            ours["providers.kubernetesGateway.statusAddress.service.name"] = self.service
        # Traefik ignores the case of a flag.
        flags = {name.lower(): [value] for name, value in ours.items()}
        flags |= {name.lower(): values for name, values in self.settings.ingress_extra_args.items()}
        return [f"--{name}={value}".replace("$", "$$") for name, values in flags.items() for value in values]

    def check(self, problems: Problems) -> None:
        if not self.nodes:
            problems.refuse(
                "ingress_enabled is true, but every node has node_taints. Leave one without.", setting="ingress_enabled"
            )
        if self.service == ON_WORKERS:
            self._check_workers(problems)

    def _check_workers(self, problems: Problems) -> None:
        if self.settings.ingress_address:
            problems.refuse(
                f"ingress_address is {self.settings.ingress_address}, but MetalLB is off, so the ingress is at the "
                "workers' own addresses. Set metallb_addresses, or take ingress_address out.",
                setting="ingress_address",
            )
        proxy = KubeProxy(self.cluster)
        if proxy.enabled and proxy.configuration()["mode"] == "ipvs":
            problems.refuse(
                "ingress_enabled without MetalLB does not work in ipvs mode, where every node would claim the workers' "
                "addresses. Set metallb_addresses, or another kube_proxy_mode.",
                setting="ingress_enabled",
            )
        if self.overrides.get("nodeselector"):
            # The nodes' labels are not all known here.
            return
        for host in self.nodes:
            used = {port: host.seen.listening.get(str(port)) for port in PORTS if host.observation}
            used |= {host.settings.kube_apiserver_port: "kube-apiserver"} if host.is_control_plane else {}
            for port in (port for port in PORTS if used.get(port)):
                problems.refuse(
                    f"ingress_enabled would take the traffic of port {port} from {used[port]}. Move that, set "
                    "metallb_addresses, or choose other nodes with ingress_nodeselector.",
                    host.name,
                    setting="ingress_enabled",
                )


ADDON = Ingress
