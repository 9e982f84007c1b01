"""What the survey says of a cluster: what it is, what stays foreign, and what a swap does not keep as it is."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping

from ...module_utils.adoption.findings import APISERVER, CONTAINERD, ETCD, KUBELET, REPLACED
from ..cluster.spec import Cluster
from ..problems import listed
from . import differences, for_later, obstacles
from .old_cluster import OldCluster


def lines(cluster: Cluster, old: OldCluster, dropped: Collection[str]) -> list[str]:
    sections = {
        "Found": _found(cluster, old),
        "Stays foreign": _foreign(old),
        "Replaced by our own way to the same end": _replaced(old),
        "Dropped, as adopt_drop allows": _dropped(cluster, old, dropped),
        "Not carried over when you take these over later": _lost_later(old),
    }
    told = {title: list(dict.fromkeys(found)) for title, found in sections.items()}
    return [line for title, found in told.items() if found for line in (f"{title}:", *(f"  {each}" for each in found))]


def _found(cluster: Cluster, old: OldCluster) -> Iterator[str]:
    for title, program in (("Kubernetes", APISERVER), ("etcd", ETCD), ("kubelet", KUBELET)):
        yield from _by_host(
            {name: f"{title} {each.programs[program].version}" for name, each in old.running(program).items()}
        )
    settings = cluster.settings
    pods, services = map(" and ".join, (settings.pod_ranges, settings.service_ranges))
    yield f"Pods in {pods}, Services in {services}, DNS at {cluster.dns_address}"
    yield from [f"The API's endpoint is {cluster.front_url}"] if cluster.front_url else ()
    yield f"Secrets are {'' if old.encrypts else 'not '}encrypted"
    yield from _by_host(
        {name: f"The files {', '.join(each.files)}" for name, each in old.findings.items() if each.files}
    )


def _foreign(old: OldCluster) -> Iterator[str]:
    yield from _by_host(
        {name: f"containerd {each.programs[CONTAINERD].version}" for name, each in old.running(CONTAINERD).items()}
    )
    yield f"The pod network, and all else that runs in pods. In kube-system: {', '.join(old.view['workloads'])}"
    yield from _by_host(
        {name: f"The static pods {listed(each.static_pods)}" for name, each in old.findings.items() if each.static_pods}
    )
    for found in old.running(KUBELET).values():
        flags = sorted(found.programs[KUBELET].digests.keys() - REPLACED[KUBELET])
        yield from [f"The files of the kubelet's {listed(flags)}, which a new host needs too"] if flags else ()


def _replaced(old: OldCluster) -> Iterator[str]:
    for program, replaced in REPLACED.items():
        flags = {flag for found in old.running(program).values() for flag in found.programs[program].flags}
        fields = differences.REPLACED_FIELDS[2:] if program == KUBELET else ()
        yield f"{program}: {', '.join([*sorted(flags & replaced), *fields])}"
    yield from _by_host({name: "The node's proxy to the API" for name, each in old.findings.items() if each.proxy})


def _dropped(cluster: Cluster, old: OldCluster, dropped: Collection[str]) -> Iterator[str]:
    for host in cluster.hosts:
        found = old.findings[host.name]
        flags = ((name, flag) for name, program in found.programs.items() for flag in program.flags)
        yield from (each for each in map(":".join, (*obstacles.losses(host, found), *flags)) if each in dropped)


def _lost_later(old: OldCluster) -> Iterator[str]:
    for found in old.running(CONTAINERD).values():
        yield from (f"containerd: {key}" for key in for_later.of_containerd(found)[1])
        if found.registries:
            yield f"containerd: certs.d for {listed(found.registries)}. New hosts need containerd_registries_mirrors."
    yield from (f"Corefile: {line}" for line in for_later.of_corefile(old.view["coredns"])[1])
    yield "The resources, replicas and placement of CoreDNS and kube-proxy. See cluster.yml --check --diff."


def _by_host(sentences: Mapping[str, str]) -> Iterator[str]:
    alike: dict[str, list[str]] = {}
    for name, sentence in sentences.items():
        alike.setdefault(sentence, []).append(name)
    return (f"{sentence} on {listed(names)}" for sentence, names in alike.items())
