"""metrics-server, for `kubectl top` and autoscalers. It verifies the kubelets' certificates."""

from __future__ import annotations

from dataclasses import dataclass

from ....module_utils.addons.order import Step
from ....module_utils.smoke.objects import METRICS
from ... import catalogue
from ...problems import Problems
from ...settings import kinds
from ...settings.declaration import setting
from ..base import NETWORK, TOLERATIONS, Addon, Template

SHORTEST_RESOLUTION = 10


@dataclass(frozen=True)
class MetricsServerSettings:
    metrics_server_enabled: bool = setting(kinds.boolean, True, "Run metrics-server.")
    metrics_server_version: str | None = setting(
        kinds.version, None, "Version of metrics-server. Unset, it stays as recorded."
    )
    metrics_server_replicas: int = setting(kinds.integer(1), 1, "Replicas; never more than there are nodes.")
    metrics_server_metric_resolution: int = setting(kinds.duration, "15s", "Time between two readings.")


class MetricsServer(Addon[MetricsServerSettings]):
    Settings = MetricsServerSettings
    needs = ("kube_proxy", NETWORK)
    workload = ("Deployment", "metrics-server", "metrics-server")
    component, newest = "metrics_server", "0.9.0"

    @classmethod
    def usual_version(cls, kubernetes: str) -> str:
        return cls.newest if catalogue.numbers(kubernetes) >= (1, 34) else "0.8.1"

    @property
    def enabled(self) -> bool:
        return self.settings.metrics_server_enabled

    def steps(self, template: Template) -> list[Step]:
        definitions = self.rendered(
            image=f"registry.k8s.io/metrics-server/metrics-server:v{self.version}",
            replicas=self.replicas(self.settings.metrics_server_replicas),
            resolution=f"--metric-resolution={self.settings.metrics_server_metric_resolution}s",
            timeout=f"--kubelet-request-timeout={min(10, self.settings.metrics_server_metric_resolution * 9 // 10)}s",
            tolerations=TOLERATIONS,
        )
        return [self.step(definitions=definitions)]

    def smoke_checks(self) -> list[str]:
        return [METRICS]

    def check(self, problems: Problems) -> None:
        if (seconds := self.settings.metrics_server_metric_resolution) < SHORTEST_RESOLUTION:
            problems.refuse(
                f"metrics_server_metric_resolution is {seconds}s. Give {SHORTEST_RESOLUTION}s or more.",
                setting="metrics_server_metric_resolution",
            )


ADDON = MetricsServer
