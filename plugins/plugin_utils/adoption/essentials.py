"""The settings that say what a running cluster is. A swap needs each of them as it was found."""

from __future__ import annotations

import functools
import ipaddress
from typing import Any
from urllib.parse import urlsplit

from ...module_utils.adoption.findings import APISERVER, CONTROLLER_MANAGER, ETCD, KUBELET
from ..cluster import hosts
from ..cluster.spec import Cluster, Host
from ..problems import Problems
from .old_cluster import OldCluster, node_name, parsed

Values = dict[str, Any]
FOREIGN = ("containerd_foreign", "coredns_foreign", "kube_proxy_foreign")


def of_cluster(cluster: Cluster, old: OldCluster, problems: Problems) -> Values:
    server = old.server
    services = server.flag(APISERVER, "service-cluster-ip-range", "10.0.0.0/24").split(",")
    pods = _pod_ranges(old) or cluster.settings.pod_ranges
    if not _pod_ranges(old) and "kube_pods_subnet" not in cluster.hosts[0].values:
        problems.refuse(
            "Only the pod network knows the range of pods. Set kube_pods_subnet to it.", setting="kube_pods_subnet"
        )
    usual_prefix = server.flag(CONTROLLER_MANAGER, "node-cidr-mask-size", "24")
    config = old.kubelet_config(next(iter(old.running(APISERVER))))
    name, address = next(
        iter(sorted(old.view["dns"].items())), ("kube-dns", next(iter(config.get("clusterDNS") or ()), None))
    )
    values = {
        "kube_version": server.programs[APISERVER].version,
        "etcd_version": next((found.programs[ETCD].version for found in old.running(ETCD).values()), None),
        "kube_network_plugin": "foreign",
        "dns_domain": config.get("clusterDomain") or "cluster.local",
        "kube_service_addresses": _network(services[0]),
        "kube_pods_subnet": _network(pods[0]),
        "kube_network_node_prefix": int(server.flag(CONTROLLER_MANAGER, "node-cidr-mask-size-ipv4", usual_prefix)),
        "ipv6_stack": len(services) > 1,
        "kube_apiserver_port": int(server.flag(APISERVER, "secure-port", "6443")),
        "kube_dns_address": address,
        "coredns_service_name": name,
        "kube_proxy_remove": "kube-proxy" not in old.view["workloads"],
        "kube_encrypt_secret_data": old.encrypts,
        **dict.fromkeys(FOREIGN, True),
    }
    if len(services) > 1:
        values["kube_service_addresses_ipv6"] = _network(services[1])
        values["kube_network_node_prefix_ipv6"] = int(server.flag(CONTROLLER_MANAGER, "node-cidr-mask-size-ipv6", "64"))
        values |= {"kube_pods_subnet_ipv6": _network(pods[1])} if len(pods) > 1 else {}
    for found in (found for found in old.findings.values() if found.proxy):
        values["kube_apiserver_worker_port"] = urlsplit(found.server).port
    return values


def of_host(old: OldCluster, host: Host) -> Values:
    found, node = old.findings[host.name], old.node(host)
    values: Values = {}
    if node:
        values |= {"kube_override_hostname": node_name(host), "ip": node["address"]}
        values |= {"ip6": node["address6"]} if node["address6"] else {}
        values |= {"host_swap": "keep"} if host.seen.swap else {}
    if ETCD in found.programs:
        peer = found.flag(ETCD, "initial-advertise-peer-urls")
        address = urlsplit(peer.partition(",")[0]).hostname
        names = [each["name"] for each in found.members if each["peer_url"] == peer]
        values |= {
            "etcd_member_name": [found.flag(ETCD, "name", "default"), *names][-1],
            "etcd_advertise_address": address,
            "etcd_data_dir": found.flag(ETCD, "data-dir").rstrip("/"),
            **({} if KUBELET in found.programs else {"ip": address}),
        }
    # Its rules are the operator's, and work.
    return values | ({"host_firewall": "leave"} if {"ufw", "firewalld"}.intersection(host.seen.beside) else {})


def unless_usual(values: Values, host: Host) -> Values:
    """Without those that follow from the host's name and routes."""
    name = values.get("kube_override_hostname", host.name.lower())
    usual = {
        "kube_override_hostname": host.name.lower(),
        "ip": host.seen.default_address,
        "etcd_member_name": name,
        "etcd_advertise_address": values.get("ip"),
    }
    return {setting: value for setting, value in values.items() if value != usual.get(setting, default(setting))}


def in_effect(cluster: Cluster, host: Host, setting: str) -> Any:
    worked_out = {
        "kube_version": cluster.versions["kubernetes"],
        "etcd_version": cluster.versions["etcd"],
        "kube_dns_address": cluster.dns_address,
        "kube_override_hostname": host.node_name,
        "ip": host.address,
        "ip6": host.address6,
        "etcd_member_name": host.member_name,
        "etcd_advertise_address": host.etcd_address,
    }
    return worked_out.get(setting, host.values.get(setting, default(setting)))


@functools.cache
def default(setting: str) -> Any:
    declared = hosts.all_declarations()[setting]
    return declared.default and declared.kind.parse(declared.default)


def _pod_ranges(old: OldCluster) -> list[str]:
    proxy = parsed(old.view["kube-proxy"], "The ConfigMap kube-system/kube-proxy")
    written = (
        old.server.flag(CONTROLLER_MANAGER, "cluster-cidr")
        or (old.kubeadm.get("networking") or {}).get("podSubnet")
        or proxy.get("clusterCIDR")
    )
    return str(written).split(",") if written else []


def _network(written: str) -> str:
    """Kubernetes takes a range with host bits."""
    return str(ipaddress.ip_network(written.strip(), strict=False))
