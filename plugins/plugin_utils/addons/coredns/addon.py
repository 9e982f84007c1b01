"""CoreDNS, the cluster's DNS."""

from __future__ import annotations

from dataclasses import dataclass

from ....module_utils.addons.order import Step
from ....module_utils.apply.objects import reference
from ... import catalogue
from ...cluster.spec import Host
from ...problems import Problems
from ...settings import kinds
from ...settings.declaration import setting
from ...settings.kinds import MOST_UPSTREAMS, name_servers
from ..base import NETWORK, TOLERATIONS, Addon, Template, compiled

NODES_PER_REPLICA = 16


@dataclass(frozen=True)
class CoreDnsSettings:
    coredns_version: str | None = setting(kinds.version, None, "Version of CoreDNS. Unset, it follows Kubernetes.")
    coredns_foreign: bool = setting(kinds.boolean, False, "In an adopted cluster, leave CoreDNS as it was found.")
    coredns_service_name: str = setting(
        kinds.dns_name, "kube-dns", "Name of the DNS Service.", fixed="that Service holds the address that pods ask"
    )
    coredns_replicas: int | None = setting(
        kinds.integer(1), None, f"Unset: two, or one for every {NODES_PER_REPLICA} nodes, and one on a single node."
    )
    upstream_dns_servers: list[str] = setting(name_servers, [], "Servers for outside names. Unset: the hosts' own.")
    coredns_stub_zones: dict[str, list[str]] = setting(
        kinds.mapping_of(kinds.dns_name, name_servers), {}, "Zones that other servers answer."
    )
    coredns_hosts: dict[str, str] = setting(
        kinds.mapping_of(kinds.dns_name, kinds.address), {}, "Names that CoreDNS answers itself."
    )
    coredns_extra_config: list[str] = setting(
        kinds.lines, [], "More lines in the Corefile's block for `.`, such as `rewrite`."
    )


class CoreDns(Addon[CoreDnsSettings]):
    Settings = CoreDnsSettings
    workload = ("Deployment", "coredns", "coredns")
    needs = ("kube_proxy", NETWORK)

    @property
    def enabled(self) -> bool:
        return True

    def steps(self, template: Template) -> list[Step]:
        nodes = len(self.usable_nodes)
        replicas = self.settings.coredns_replicas or self.replicas(max(2, nodes // NODES_PER_REPLICA))
        definitions = self.rendered(
            image=f"registry.k8s.io/coredns/coredns:v{self.cluster.versions['coredns']}",
            address=self.cluster.dns_address,
            service=self.settings.coredns_service_name,
            corefile=self.corefile(),
            replicas=replicas,
            # A mere preference puts all replicas on the node that is Ready first. A rule needs a node to spare.
            when_crowded="DoNotSchedule" if nodes > replicas else "ScheduleAnyway",
            tolerations=TOLERATIONS,
        )
        rivals = [reference("apps/v1", "Deployment", "kube-system", "dns-autoscaler")]
        return [self.step(definitions=definitions, rivals=rivals, **self.heritage(self.settings.coredns_foreign))]

    def corefile(self) -> str:
        template = compiled(self.directory() / "Corefile.j2", trim_blocks=True, keep_trailing_newline=True)
        return template.render(
            domain=self.cluster.settings.dns_domain,
            zones={".": self._upstreams(), **dict(sorted(self.settings.coredns_stub_zones.items()))},
            hosts=sorted(self.settings.coredns_hosts.items()),
            extra=self.settings.coredns_extra_config,
            can_disable_cache=catalogue.numbers(self.cluster.versions["coredns"]) >= (1, 10),
        )

    def check(self, problems: Problems) -> None:
        network = self.cluster.settings.kube_network_plugin
        if network in ("flannel", "bridge") and any(
            host.values.get("kube_proxy_remove") for host in self.cluster.hosts
        ):
            problems.refuse(
                f"kube_proxy_remove is true, but {network} cannot serve Services without it. Set it false.",
                setting="kube_proxy_remove",
            )
        extra = "".join(self.settings.coredns_extra_config)
        if extra.count("{") != extra.count("}"):
            problems.refuse("coredns_extra_config has a brace without its partner.", setting="coredns_extra_config")
        domain = self.cluster.settings.dns_domain
        given = {"upstream_dns_servers": self.settings.upstream_dns_servers}
        for zone, servers in self.settings.coredns_stub_zones.items():
            given[f"coredns_stub_zones.{zone}"] = servers
            if not servers:
                problems.refuse(
                    f"coredns_stub_zones names no server for {zone}. Give one, or take the zone out.",
                    setting="coredns_stub_zones",
                )
            if zone == domain:
                problems.refuse(
                    f"coredns_stub_zones has {zone}, which is the cluster's own domain. Take it out.",
                    setting="coredns_stub_zones",
                )
        for name, servers in given.items():
            for server in servers:
                if _is_local(server) or server.removesuffix(":53") == self.cluster.dns_address:
                    problems.refuse(
                        f"{name} has {server}, at which CoreDNS would ask itself. Give another server.", setting=name
                    )

    def notes(self) -> list[str]:
        if self._upstreams():
            return []
        return [
            "No node has a name server that pods can reach, so they resolve no outside name. Set upstream_dns_servers."
        ]

    def _upstreams(self) -> list[str]:
        if self.settings.upstream_dns_servers:
            return self.settings.upstream_dns_servers
        read = [host for host in self.cluster.nodes if host.observation]
        if all(_has_sound_resolver(host) for host in read):
            return ["/etc/resolv.conf"]
        # CoreDNS would not start on such a node, so it gets the servers of the others.
        found = {server for host in read for server in host.seen.name_servers if not _is_local(server)}
        return sorted(found)[:MOST_UPSTREAMS]


def _has_sound_resolver(host: Host) -> bool:
    return bool(host.seen.name_servers) and not any(map(_is_local, host.seen.name_servers))


def _is_local(server: str) -> bool:
    """Whether it means something else inside a pod."""
    return server.startswith(("127.", "0.0.0.0", "fe80:")) or server == "::1"


ADDON = CoreDns
