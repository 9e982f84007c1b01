"""The CRDs of the Gateway API's standard channel. The ingress adds a GatewayClass."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

from ....module_utils.addons.order import Step
from ...settings import kinds
from ...settings.declaration import setting
from ..base import Addon, Template

STANDARD = "https://raw.githubusercontent.com/kubernetes-sigs/gateway-api/v{}/config/crd/standard"
DIGESTS = {
    "1.5.1": {
        "backendtlspolicies": "9b8818172153d72f9c84032db0be0a4a657277d13f5bbc22226ad9481ff57971",
        "gatewayclasses": "234ad4b2757ee1b3596a4187bb98df071c5bbdd9e1806f692f2dbf8387e6bef4",
        "gateways": "7416e8300eb4d8c0a71a23445609075bbacbe8bc80104584b019cfe1ebe77c31",
        "grpcroutes": "979f4125d44d3df24659ba00d1d04ff8e76c45423193e8aae82dd5810d7827df",
        "httproutes": "682203b109baecb18d38073a578f7bc2c17d22fe9b0c27bf030850abe014c370",
        "listenersets": "9221468d19fdfbb0026113b1ef64abac64f27607975aff2410361b8b38f0e0bb",
        "referencegrants": "a8902c486eed0b7339f5bb8a476ccaba0918eb038048402bdc01cbb69b0fbb51",
        "tlsroutes": "818e4827c469a40e2527a2851591e656782c50fea8dd44812c900d219da09345",
        "vap_safeupgrades": "981a4da92706cb567c051e006ff229429947f054b90cd0719c297abe14f958a1",
    },
}


@dataclass(frozen=True)
class GatewayApiSettings:
    gateway_api_enabled: bool = setting(
        kinds.boolean, False, "Add the Gateway API's standard CRDs and, with `ingress_enabled`, a GatewayClass."
    )
    gateway_api_version: str | None = setting(kinds.version, None, "Version of the CRDs. Unset, it stays as recorded.")


class GatewayApi(Addon[GatewayApiSettings]):
    Settings = GatewayApiSettings
    overridable = ()
    component, newest = "gateway_api", "1.5.1"
    upstream: ClassVar = {
        f"{STANDARD}/gateway.networking.k8s.io_{name}.yaml": {version: own[name] for version, own in DIGESTS.items()}
        for name in DIGESTS[newest]
    }

    @property
    def enabled(self) -> bool:
        return self.settings.gateway_api_enabled

    def steps(self, template: Template) -> list[Step]:
        return [self.step(sources=self.upstream_sources())]

    def notes(self) -> list[str]:
        has_controller = self.cluster.hosts[0].values.get("ingress_enabled")
        return [] if has_controller else ["The Gateway API has no GatewayClass of ours. For one, set ingress_enabled."]


ADDON = GatewayApi
