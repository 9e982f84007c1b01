"""kube-proxy, which makes Services work on every node."""

from __future__ import annotations

import json
from dataclasses import dataclass
from typing import Any

from ....module_utils.addons.order import Step
from ...problems import Problems
from ...settings import kinds
from ...settings.declaration import setting
from ...settings.parser import merged
from ..base import Addon, Template
from . import fields

TOKEN_DIRECTORY = "/var/run/secrets/kubernetes.io/serviceaccount"


@dataclass(frozen=True)
class KubeProxySettings:
    kube_proxy_remove: bool = setting(kinds.boolean, False, "Run no kube-proxy: the pod network handles Services.")
    kube_proxy_foreign: bool = setting(kinds.boolean, False, "In an adopted cluster, leave kube-proxy as it was found.")
    kube_proxy_strict_arp: bool = setting(kinds.boolean, False, "Strict ARP, which MetalLB needs in `ipvs` mode.")
    kube_proxy_metrics_bind_address: str = setting(
        kinds.matching("address:port", r"[0-9]{1,3}(\.[0-9]{1,3}){3}:[0-9]{1,5}", "Write it as 0.0.0.0:10249."),
        "127.0.0.1:10249",
        "Where kube-proxy serves metrics.",
    )
    kube_proxy_feature_gates: dict[str, bool] = setting(kinds.feature_gates, [], "Feature gates of kube-proxy alone.")
    kube_proxy_config_extra_args: dict[str, Any] = setting(kinds.mapping, {}, "Merged into the KubeProxyConfiguration.")


class KubeProxy(Addon[KubeProxySettings]):
    Settings = KubeProxySettings
    workload = ("DaemonSet", "kube-proxy", "kube-proxy")

    @property
    def enabled(self) -> bool:
        return not self.settings.kube_proxy_remove

    def check(self, problems: Problems) -> None:
        if unknown := fields.unknown(self.configuration()):
            problems.refuse(
                f"kube_proxy_config_extra_args has {', '.join(unknown)}, which kube-proxy does not know and would "
                "ignore. Spell and place it as KubeProxyConfiguration does, or take it out.",
                setting="kube_proxy_config_extra_args",
            )

    def steps(self, template: Template) -> list[Step]:
        configuration = self.configuration()
        host, _, port = str(configuration.get("healthzBindAddress", "")).partition(":")
        definitions = self.rendered(
            health_host=host if host not in ("", "0.0.0.0") else "127.0.0.1",
            health_port=int(port) if port.isdecimal() else 10256,
            image=f"registry.k8s.io/kube-proxy:v{self.cluster.versions['kubernetes']}",
            config=json.dumps(configuration, indent=2, sort_keys=True),
            kubeconfig=json.dumps(self._kubeconfig(), indent=2),
        )
        # While a node's kube-proxy restarts, its rules go on naming the pods that another rollout takes away.
        return [self.step(definitions=definitions, alone=True, **self.heritage(self.settings.kube_proxy_foreign))]

    def configuration(self) -> dict[str, Any]:
        core = self.cluster.settings
        ours = {
            "apiVersion": "kubeproxy.config.k8s.io/v1alpha1",
            "kind": "KubeProxyConfiguration",
            "mode": core.kube_proxy_mode,
            "clusterCIDR": ",".join(core.pod_ranges),
            "clientConnection": {"kubeconfig": "/var/lib/kube-proxy/kubeconfig.conf"},
            "metricsBindAddress": self.settings.kube_proxy_metrics_bind_address,
            "featureGates": {**core.kube_feature_gates, **self.settings.kube_proxy_feature_gates},
            "ipvs": {"strictARP": self.settings.kube_proxy_strict_arp},
        }
        return merged(ours, self.settings.kube_proxy_config_extra_args)

    def _kubeconfig(self) -> dict[str, Any]:
        # Not the API's Service: that works only once kube-proxy does.
        server = {"server": self.cluster.balancer_url, "certificate-authority": f"{TOKEN_DIRECTORY}/ca.crt"}
        return {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "default", "cluster": server}],
            "users": [{"name": "default", "user": {"tokenFile": f"{TOKEN_DIRECTORY}/token"}}],
            "contexts": [{"name": "default", "context": {"cluster": "default", "user": "default"}}],
            "current-context": "default",
        }


ADDON = KubeProxy
