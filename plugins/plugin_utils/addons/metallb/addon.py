"""MetalLB, which gives Services of type LoadBalancer an outside address."""

from __future__ import annotations

import itertools
import re
from dataclasses import dataclass
from typing import ClassVar

from ....module_utils.addons.order import Step
from ....module_utils.smoke.objects import LOAD_BALANCER
from ...problems import Problems
from ...settings import kinds
from ...settings.declaration import setting
from ..base import NETWORK, TOLERATIONS, Addon, Template
from ..entries import Entry
from ..kube_proxy.addon import KubeProxy
from ..overrides import pod_patch
from . import config

URL = "https://raw.githubusercontent.com/metallb/metallb/v{}/config/manifests/metallb-native.yaml"
PLAIN_POOL = "default"


@dataclass(frozen=True)
class MetalLbSettings:
    metallb_enabled: bool | None = setting(kinds.boolean, None, "Run MetalLB. Unset, it runs if it has a pool.")
    metallb_version: str | None = setting(kinds.version, None, "Version of MetalLB. Unset, it stays as recorded.")
    metallb_addresses: list[str] = setting(
        kinds.list_of(kinds.address_range), [], f"The pool `{PLAIN_POOL}`, announced on layer 2."
    )
    metallb_config: Entry = setting(config.kind, {}, "Named pools, BGP peers, and where the pods run.", secret=True)


class MetalLb(Addon[MetalLbSettings]):
    Settings = MetalLbSettings
    needs = ("kube_proxy", NETWORK)
    workload = ("Deployment", "controller", "controller")
    component, newest = "metallb", "0.16.1"
    upstream: ClassVar = {URL: {"0.16.1": "bf25feebb7582ca7df845efd52ffbc2960d6cbf4cfc972f47fded9f788b67f0b"}}

    @property
    def enabled(self) -> bool:
        switch = self.settings.metallb_enabled
        return bool(self.pools) if switch is None else switch

    @property
    def pools(self) -> Entry:
        return dict(self._config()["address_pools"])

    def steps(self, template: Template) -> list[Step]:
        patches = [pod_patch("Deployment", "controller", {"tolerations": TOLERATIONS})]
        patches += config.placements(self.settings.metallb_config)
        if all(host.is_tainted for host in self.cluster.nodes):
            # Every node is labelled as excluded from load balancers, so none would announce.
            flag = {"op": "add", "path": "/spec/template/spec/containers/0/args/-", "value": "--ignore-exclude-lb"}
            patches.append({"target": {"kind": "DaemonSet", "name": "speaker"}, "patch": [flag]})
        steps = [self.step(sources=self.upstream_sources(), patches=patches)]
        if definitions := config.objects(self._config()):
            steps.append(self.step("-config", definitions=definitions, gated=True, prune_first=True))
        return steps

    def check(self, problems: Problems) -> None:
        whole = self._config()
        if self.settings.metallb_addresses and PLAIN_POOL in self.settings.metallb_config.get("address_pools", {}):
            problems.refuse(
                f"metallb_addresses is the pool {PLAIN_POOL}, which metallb_config has too. Rename that.",
                setting="metallb_addresses",
            )
        if not whole["address_pools"]:
            problems.warn("MetalLB has no pool of ours. Set metallb_addresses, or apply an IPAddressPool yourself.")
        self._check_overlaps(whole, problems)
        self._check_announcements(whole, problems)
        proxy = KubeProxy(self.cluster)
        proxying = proxy.configuration() if proxy.enabled else {}
        if whole["layer2"] and proxying.get("mode") == "ipvs" and not proxying.get("ipvs", {}).get("strictARP"):
            problems.refuse(
                "In ipvs mode every node would answer for MetalLB's addresses. Set kube_proxy_strict_arp.",
                setting="kube_proxy_strict_arp",
            )

    def smoke_checks(self) -> list[str]:
        # A pool that is kept for those who ask for it by name is not for a test to draw on.
        pools = self.pools.values()
        return [LOAD_BALANCER] if not pools or any(pool.get("auto_assign", True) for pool in pools) else []

    def _config(self) -> Entry:
        given, addresses = self.settings.metallb_config, self.settings.metallb_addresses
        plain = {PLAIN_POOL: {"ip_range": addresses}} if addresses else {}
        pools = given.get("address_pools", {}) | plain
        return given | {"address_pools": pools, "layer2": [*plain, *given.get("layer2", [])]}

    def _check_overlaps(self, whole: Entry, problems: Problems) -> None:
        core = self.cluster.settings
        taken = [
            (f"{name} {getattr(core, name)}", getattr(core, name))
            for name in ("kube_pods_subnet", "kube_service_addresses")
        ]
        for host in self.cluster.hosts:
            seen = host.observation.addresses if host.observation else {}
            # In ipvs mode, every node holds the addresses that MetalLB has handed out.
            held = [each.partition("/")[0] for each, interface in seen.items() if interface != "kube-ipvs0"]
            ipv4 = {address for address in (host.address, *held) if "." in address}
            taken += [(f"the address {address} of {host.name}", address) for address in sorted(ipv4)]
        ranges = [
            (f"{each} in {self._origin(name)}", each)
            for name, pool in whole["address_pools"].items()
            for each in pool["ip_range"]
        ]
        for (what, ours), (other, theirs) in [*itertools.product(ranges, taken), *itertools.combinations(ranges, 2)]:
            (first, last), (start, end) = config.span(ours), config.span(theirs)
            if first <= end and start <= last:
                problems.refuse(f"{what} overlaps {other}. Give MetalLB addresses that nothing else uses.")

    def _check_announcements(self, whole: Entry, problems: Problems) -> None:
        peers = config.peers(whole)
        announced = {*whole["layer2"], *(pool for peer in peers.values() for pool in peer["address_pool"])}
        for name in sorted(announced - set(whole["address_pools"])):
            problems.refuse(
                f"metallb_config announces the pool {name}, which its address_pools lacks.", setting="metallb_config"
            )
        for name in sorted(set(whole["address_pools"]) - announced):
            problems.warn(f"Nothing announces {self._origin(name)}. List it in layer2 or in a peer's address_pool.")
        for name, peer in peers.items():
            for community in config.communities(whole, peer):
                if not re.fullmatch(r"[0-9]+:[0-9]+", community):
                    problems.refuse(
                        f"The peer {name} in metallb_config has the community {community}. "
                        'Give one as "65535:65282", in quotes, or a name from layer3.communities.',
                        setting="metallb_config",
                    )

    def _origin(self, pool: str) -> str:
        is_plain = pool == PLAIN_POOL and self.settings.metallb_addresses
        return "metallb_addresses" if is_plain else f"the pool {pool} of metallb_config"

    def ports(self) -> list[str]:
        """By which the speakers know each other to be alive."""
        return ["7946/tcp", "7946/udp"]


ADDON = MetalLb
