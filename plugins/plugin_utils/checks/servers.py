"""The cluster says who its servers are, and a machine says which host it is. The inventory may be wrong on both."""

from __future__ import annotations

from collections.abc import Iterable
from urllib.parse import urlsplit

from ..cluster.spec import Cluster, Host
from ..problems import Problems


def unlisted(cluster: Cluster) -> dict[str, str]:
    """By name, the addresses of the servers that the hosts' record, etcd or the API has, and the inventory lacks."""
    if not cluster.stored:
        return {}
    live = [(each["name"], urlsplit(each["peer_url"]).hostname or "") for each in cluster.members]
    live += [
        (name, node["address"])
        for name, node in (cluster.live_nodes or {}).items()
        if node.get("role") == "control-plane"
    ]
    seen = {mark.lower() for h in cluster.hosts for mark in (h.name, h.node_name, h.address) if mark}
    seen.update(mark.lower() for h in cluster.hosts for mark in (h.member_name, h.etcd_address) if mark)
    found = {}
    for name, address in (*cluster.stored.servers.items(), *live):
        if seen.isdisjoint(marks := {name.lower(), address} - {""}):
            found[name or address] = address
            seen.update(marks)
    return found


def refuse_unlisted(cluster: Cluster, problems: Problems) -> None:
    if missing := unlisted(cluster):
        problems.refuse(
            "It is a server of the cluster and may be running, but the inventory lacks it. Put it back or, if it is "
            f"gone for good, take it out: ansible-playbook keelson.k8s.remove_node -e node={min(missing)} "
            f"-e confirm={cluster.stored.name if cluster.stored else ''}",
            *sorted(missing),
        )


def refuse_demoted(cluster: Cluster, problems: Problems) -> None:
    """For what every server has to get: new keys, or a new version."""
    if demoted := [host.name for host in cluster.hosts if cluster.is_demoted(host)]:
        problems.refuse(
            "It is a server of the cluster, but no longer in the group for that, so this run would leave it behind. "
            "Put it back, or take it out with remove_node.",
            *demoted,
        )


def refuse_any_misnamed(cluster: Cluster, problems: Problems) -> None:
    refuse_misnamed(cluster, cluster.hosts, problems)


def refuse_misnamed(cluster: Cluster, hosts: Iterable[Host], problems: Problems) -> None:
    """Or an operation would act on one machine in another's name."""
    for host in filter(cluster.is_current, hosts):
        node, member = host.part("kubelet").facts.get("node_name"), host.part("etcd").facts.get("name")
        if (holds := node or member) not in (None, host.node_name if node else host.member_name):
            problems.refuse(
                f"The machine that answers under this name, at {host.address}, is {holds}. "
                "Correct its address or its name in the inventory.",
                host.name,
            )
