"""Services through which Prometheus finds etcd, the controller manager and the scheduler, which are no pods."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ....module_utils.addons.order import Step
from ...cluster.spec import CONTROLLER_MANAGER_PORT, SCHEDULER_PORT
from ..base import Addon, Template


@dataclass(frozen=True)
class NoSettings:
    """Its switch, kube_control_plane_metrics, also concerns the hosts."""


class ControlPlaneMetrics(Addon[NoSettings]):
    Settings = NoSettings
    overridable = ()

    @property
    def enabled(self) -> bool:
        return self.cluster.settings.kube_control_plane_metrics

    def steps(self, template: Template) -> list[Step]:
        servers = [host.address for host in self.cluster.control_plane]
        members = {host.address: host.settings.etcd_metrics_port for host in self.cluster.etcd}
        definitions = [
            *_objects("etcd", "http-metrics", members),
            *_objects("kube-controller-manager", "https-metrics", dict.fromkeys(servers, CONTROLLER_MANAGER_PORT)),
            *_objects("kube-scheduler", "https-metrics", dict.fromkeys(servers, SCHEDULER_PORT)),
        ]
        return [self.step(definitions=definitions)]


def _objects(component: str, port_name: str, targets: Mapping[str, int]) -> list[dict[str, Any]]:
    """With Endpoints too, which the Prometheus Operator reads unless it is told otherwise."""
    if not targets:
        return []
    name, labels = f"{component}-metrics", {"k8s-app": component}
    by_port = {port: sorted(a for a in targets if targets[a] == port) for port in sorted(set(targets.values()))}

    def named(version: str, kind: str, suffix: str, more_labels: dict[str, str], **rest: Any) -> dict[str, Any]:
        metadata = {"name": name + suffix, "namespace": "kube-system", "labels": {**labels, **more_labels}}
        return {"apiVersion": version, "kind": kind, "metadata": metadata, **rest}

    def ports(number: int) -> list[dict[str, Any]]:
        return [{"name": port_name, "port": number, "protocol": "TCP"}]

    subsets = [{"addresses": [{"ip": a} for a in addresses], "ports": ports(n)} for n, addresses in by_port.items()]
    of_slices = {"kubernetes.io/service-name": name, "endpointslice.kubernetes.io/managed-by": "keelson.k8s"}
    return [
        named("v1", "Service", "", {}, spec={"clusterIP": "None", "ports": ports(min(by_port))}),
        named("v1", "Endpoints", "", {"endpointslice.kubernetes.io/skip-mirror": "true"}, subsets=subsets),
        *(
            named(
                *("discovery.k8s.io/v1", "EndpointSlice", f"-{number}", of_slices),
                addressType="IPv4",
                endpoints=[{"addresses": [address], "conditions": {"ready": True}} for address in addresses],
                ports=ports(number),
            )
            for number, addresses in by_port.items()
        ),
    ]


ADDON = ControlPlaneMetrics
