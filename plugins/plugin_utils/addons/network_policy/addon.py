"""The enforcer of NetworkPolicy for flannel and `bridge`, which have none: kube-router, with only its firewall."""

from __future__ import annotations

from dataclasses import dataclass

from ....module_utils import layout
from ....module_utils.addons.order import Step
from ....module_utils.kube.policies import ENFORCER, WITHOUT_ENFORCER, Policies
from ....module_utils.record import FORMING
from ...catalogue import numbers
from ...cluster.spec import Cluster
from ...problems import Problems, listed
from ...settings import kinds
from ...settings.declaration import setting
from ..base import Addon, Template

OLDEST = "2.11.0"
HEALTH_PORT = 20244


@dataclass(frozen=True)
class NetworkPolicySettings:
    kube_network_policy: bool | None = setting(
        kinds.boolean,
        None,
        "Enforce NetworkPolicy with flannel and `bridge`. Unset: yes, but a cluster whose policies were never "
        "enforced has to choose.",
    )
    kube_network_policy_strict: bool = setting(
        kinds.boolean, False, "Refuse a new pod's traffic until the enforcer has seen the pod."
    )
    kube_router_version: str | None = setting(
        kinds.version, None, "Version of kube-router, the enforcer. Unset, it stays as recorded."
    )


class NetworkPolicy(Addon[NetworkPolicySettings]):
    Settings = NetworkPolicySettings
    workload = ("DaemonSet", ENFORCER, "kube-router")
    component, newest = "kube_router", "2.11.1"

    @property
    def enabled(self) -> bool:
        if self.cluster.settings.kube_network_plugin not in WITHOUT_ENFORCER:
            return False
        if self.settings.kube_network_policy is not None:
            return self.settings.kube_network_policy
        if self.cluster.record.state == FORMING or self.component in self.cluster.versions:
            return True
        # Policies that nothing has enforced may be wrong, and would cut off what works.
        return bool(self.found and (self.found.enforced or not self.found.names))

    @property
    def found(self) -> Policies | None:
        return next((host.seen.policies for host in self.cluster.serving), None)

    def steps(self, template: Template) -> list[Step]:
        core = self.cluster.settings
        flags = {
            "run-firewall": True,
            "run-router": False,
            "run-service-proxy": False,
            "enable-cni": False,
            "enable-ipv6": core.ipv6_stack,
            "netpol-default-deny": self.settings.kube_network_policy_strict,
        }
        arguments = [
            *(f"--{name}={str(is_on).lower()}" for name, is_on in flags.items()),
            f"--service-cluster-ip-range={','.join(core.service_ranges)}",
            f"--service-node-port-range={core.kube_apiserver_node_port_range}",
            # The node's balancer, so that policies need not wait for kube-proxy.
            f"--master={self.cluster.balancer_url}",
            "--health-addr=127.0.0.1",
            f"--health-port={HEALTH_PORT}",
        ]
        definitions = self.rendered(
            name=ENFORCER,
            image=f"docker.io/cloudnativelabs/kube-router:v{self.version}",
            arguments=arguments,
            health_port=HEALTH_PORT,
            mark=layout.POLICY_MARK,
        )
        return [self.step(definitions=definitions)]

    def check(self, problems: Problems) -> None:
        if numbers(self.version) < numbers(OLDEST):
            problems.refuse(
                f"kube_router_version is {self.version}. Use {OLDEST} or later, or take the setting out.",
                setting="kube_router_version",
            )


def check_choice(cluster: Cluster, problems: Problems) -> None:
    """For cluster.yml alone. A restore or a rotation leaves the choice open, and must not wait for it."""
    addon, network = NetworkPolicy(cluster), cluster.settings.kube_network_plugin
    wanted, found = addon.settings.kube_network_policy, addon.found
    if network in WITHOUT_ENFORCER:
        if wanted is None and found and not addon.enabled:
            problems.refuse(
                f"kube_network_policy is not set, and the cluster has NetworkPolicies that nothing has enforced so "
                f"far: {listed(found.names)}. Review them and set it to true, or set it to false to leave them "
                "without effect.",
                setting="kube_network_policy",
            )
        if wanted is False and found and found.enforced:
            problems.warn(f"kube_network_policy is false, so these will no longer be enforced: {listed(found.names)}.")
    elif wanted and network in ("custom", "foreign", "none"):
        problems.refuse(
            f"kube_network_policy is true, but with kube_network_plugin {network} only your own network can enforce "
            "policies. Take the setting out.",
            setting="kube_network_policy",
        )
    elif wanted is False and network not in ("custom", "foreign", "none"):
        problems.warn(f"kube_network_policy is false, but {network} enforces policies regardless. Take it out.")


ADDON = NetworkPolicy
