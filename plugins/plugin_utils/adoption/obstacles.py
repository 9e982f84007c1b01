"""What rules an adoption out, whatever the inventory's settings."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from pathlib import PurePosixPath
from urllib.parse import urlsplit

from ...module_utils import layout
from ...module_utils.adoption.findings import (
    APISERVER,
    CONTAINERD,
    CONTROLLER_MANAGER,
    ETCD,
    KUBELET,
    NODE,
    REPLACED,
    SCHEDULER,
    Findings,
)
from .. import catalogue
from ..cluster.spec import CONTROLLER_MANAGER_PORT, ETCD_CLIENT_PORT, ETCD_PEER_PORT, SCHEDULER_PORT, Cluster, Host
from ..components.containerd import SOCKET
from ..components.node import STATIC_PODS
from ..problems import Problems, listed
from .old_cluster import OldCluster, described, encrypted, node_name

LOOPBACK_TOO = ("0.0.0.0", "::", "127.0.0.1")
# By program and flag, the values that will do. The first is its default.
REQUIRED: dict[str, dict[str, Sequence[str]]] = {
    APISERVER: {"bind-address": LOOPBACK_TOO[:2], "etcd-servers-overrides": [""], "cloud-provider": [""]},
    CONTROLLER_MANAGER: {
        "bind-address": LOOPBACK_TOO,
        "secure-port": [str(CONTROLLER_MANAGER_PORT)],
        "cloud-provider": [""],
    },
    SCHEDULER: {"bind-address": LOOPBACK_TOO, "secure-port": [str(SCHEDULER_PORT)]},
    ETCD: {"wal-dir": [""], "config-file": [""], "peer-cert-allowed-cn": [""], "peer-cert-allowed-hostname": [""]},
    KUBELET: {
        "root-dir": ["/var/lib/kubelet"],
        "cert-dir": [layout.KUBELET_PKI],
        "kubeconfig": ["", layout.KUBELET_KUBECONFIG],
        "cloud-provider": [""],
        "tls-cert-file": [""],
        "cgroup-driver": ["", "systemd"],
    },
}
# Likewise in the kubelet's configuration.
REQUIRED_FIELDS = {
    "cgroupDriver": ["cgroupfs", "systemd"],
    "tlsCertFile": ["", ""],
    "staticPodURL": ["", ""],
    "staticPodPath": [STATIC_PODS, STATIC_PODS],
}
# What these name would be out of our units' reach, or missing on a new host.
STRANDED = {APISERVER: ["tls-sni-cert-key"], KUBELET: ["config-dir"]}
# Flags that have to name a copy of one of the cluster's keys.
SAME_KEY = {
    "pki/ca.crt": ("client-ca-file", "root-ca-file", "cluster-signing-cert-file", "kubelet-certificate-authority"),
    "pki/etcd/ca.crt": ("etcd-cafile", "peer-trusted-ca-file"),
    "pki/sa.key": ("service-account-private-key-file",),
    "pki/sa.pub": ("service-account-key-file",),
}


def check_hosts(cluster: Cluster, old: OldCluster, problems: Problems) -> None:
    """Raises unless there is a cluster to look at further."""
    if away := [host.name for host in cluster.hosts if not (host.in_reach and host.name in old.findings)]:
        problems.refuse("An adoption needs every host. Bring it back, and give no --limit.", *away)
        problems.stop_if_any()
    if not old.running(APISERVER):
        problems.refuse("No host of the inventory runs an API server. To build a new cluster, run cluster.yml.")
        problems.stop_if_any()
    for name, found in old.findings.items():
        for sentence in () if found.is_saved else found.obstacles:
            problems.refuse(sentence, name)
    if not old.view:
        if not problems.errors:
            problems.refuse("No API server has a --client-ca-file on its host, so none can be asked. Give them one.")
        problems.stop_if_any()
    for host in cluster.hosts:
        _jobs(host, old.findings[host.name], problems)


def _jobs(host: Host, found: Findings, problems: Problems) -> None:
    jobs = {
        "etcd": (host.is_etcd, [ETCD]),
        "kube_control_plane": (host.is_control_plane, [APISERVER, CONTROLLER_MANAGER, SCHEDULER]),
        "kube_node": (host.is_node, [KUBELET, CONTAINERD]),
    }
    for group, (is_meant, programs) in jobs.items():
        if is_meant and (lacking := [name for name in programs if name not in found.programs]):
            remedy = "List the hosts that do in the group etcd" if group == "etcd" else f"Take it out of {group}"
            problems.refuse(f"It does not run {listed(lacking)}. {remedy}, or mend it first.", host.name)
        elif not is_meant and programs[0] in found.programs:
            problems.refuse(f"It runs {programs[0]}. Put it in the group {group}.", host.name)


def check(cluster: Cluster, old: OldCluster, dropped: Collection[str], problems: Problems) -> None:
    for sentence in (*_versions(old), *_encryption(old), *_cluster(cluster, old)):
        problems.refuse(sentence)
    for host in cluster.hosts:
        found = old.findings[host.name]
        own = [*_flags(found), *_keys(cluster, old, host)]
        own += _node(old, host) if KUBELET in found.programs else ()
        own += _member(found) if found.members else ()
        for sentence in own:
            problems.refuse(sentence, host.name)
        for name, what in losses(host, found):
            if f"{name}:{what}" not in dropped:
                problems.refuse(
                    f"Its {name} has {what}, which our unit cannot have as it is. Take it out or, to do without it, "
                    f"list {name}:{what} in adopt_drop.",
                    host.name,
                )


def losses(host: Host, found: Findings) -> Iterator[tuple[str, str]]:
    """By program, what can only be dropped."""
    kept = ("IPAddressAllow", "IPAddressDeny") if host.settings.kubelet_systemd_hardening else ()
    for name, program in found.programs.items():
        named = set(program.digests) - REPLACED[ETCD] if name == ETCD else ()
        stranded = [flag for flag in (*STRANDED.get(name, ()), *sorted(named)) if flag in program.flags]
        yield from ((name, what) for what in (*program.extras, *stranded) if what not in kept)
    log = found.flag(APISERVER, "audit-log-path", "-")
    if log != "-" and not PurePosixPath(log).is_relative_to(layout.API_LOGS):
        yield APISERVER, "audit-log-path"


def _versions(old: OldCluster) -> Iterator[str]:
    for title, programs in (("Kubernetes", (APISERVER, CONTROLLER_MANAGER, SCHEDULER, KUBELET)), ("etcd", (ETCD,))):
        hosts: dict[str, list[str]] = {}
        for program in programs:
            for name, found in old.running(program).items():
                hosts.setdefault(found.programs[program].version or "an unknown version", []).append(name)
        if len(hosts) > 1:
            sides = "; ".join(f"{version} on {listed(names)}" for version, names in sorted(hosts.items()))
            yield f"{title} runs in several versions: {sides}. Finish that upgrade with the old installer first."
    if catalogue.minor(version := old.server.programs[APISERVER].version) not in catalogue.COMPANIONS:
        yield (
            f"The cluster runs Kubernetes {version}. With the old installer, bring it to one of "
            f"{', '.join(catalogue.COMPANIONS)} first."
        )


def _encryption(old: OldCluster) -> Iterator[str]:
    if others := sorted({name for each in old.providers for name in each} - {"secretbox", "identity"}):
        yield (
            f"Secrets are encrypted with {listed(others)}, and only secretbox can be kept. Put a secretbox key first "
            'and rewrite them, as "Other providers" in docs/adoption.md shows.'
        )
    resources = [name for each in old.encrypted for name in each.get("resources") or ()]
    if resources not in ([], ["secrets"]):
        yield (
            f"The EncryptionConfiguration names {listed(resources)}, and only secrets can stay encrypted. "
            "Have the others stored unencrypted first."
        )
    if any(encrypted(found) != old.encrypted for found in old.running(APISERVER).values()):
        yield "The API servers have different EncryptionConfigurations. Give all the same file, and restart them."
    elif short := [name for name, mask in old.encryption_keys if not mask.endswith("-44")]:
        yield f"The encryption key {listed(short)} is not 32 bytes in base64. Rotate to one that is first."


def _cluster(cluster: Cluster, old: OldCluster) -> Iterator[str]:
    if strangers := sorted(old.view["nodes"].keys() - {node_name(host) for host in cluster.hosts}):
        yield f"The inventory lacks the Nodes {listed(strangers)}. Add their hosts, or delete those that are gone."
    members = {each["peer_url"]: each for found in old.findings.values() for each in found.members}
    own = {found.flag(ETCD, "initial-advertise-peer-urls") for found in old.running(ETCD).values()}
    for url, member in sorted(members.items()):
        if member["is_learner"]:
            yield f"The etcd member at {url} is a learner. Promote or remove it first."
        elif url not in own:
            yield f"etcd has the member {member['name']} at {url}, which no listed host runs. Add or remove it."
    if old.view["has_calico_in_etcd"]:
        yield "Calico keeps its data in etcd, which backups and rotations would cut off. Move it to the API first."
    if ":" in old.server.flag(APISERVER, "service-cluster-ip-range").partition(",")[0]:
        yield "The cluster's first range of Services is of IPv6, and only IPv4 can be first. Move to a new cluster."


def _flags(found: Findings) -> Iterator[str]:
    for name in (name for name in REQUIRED if name in found.programs):
        for flag, fitting in REQUIRED[name].items():
            if (value := found.flag(name, flag, fitting[0])) not in fitting:
                remedy = f"Set it to {fitting[-1]}" if fitting[-1] else "Do without it"
                yield f"Its {name} has --{flag}={value}, which cannot be kept. {remedy} first."


def _keys(cluster: Cluster, old: OldCluster, host: Host) -> Iterator[str]:
    found = old.findings[host.name]
    digests = {name: key.digest for name, key in found.keys.items()}
    of_server = [name for name in layout.CLUSTER_KEYS if name not in ("pki/etcd/ca.key", "encryption.yaml")]
    needed = [*(of_server if APISERVER in found.programs else ()), *(["pki/ca.crt"] * (KUBELET in found.programs))]
    needed += layout.ETCD_KEYS if ETCD in found.programs else ()
    if lacking := [name for name in needed if name not in digests]:
        yield f"It lacks {listed(lacking)}, as with an external CA. Copy that there from where the cluster's keys are."
    for name in sorted(digests.keys() - {"encryption.yaml"}):
        holder = old.key_holder(cluster, name)
        if holder and old.findings[holder.name].keys[name].digest != digests[name]:
            yield f"Its {found.keys[name].path} differs from that on {holder.name}. Give all hosts the same."
    for name, flags in SAME_KEY.items():
        for program, flag in ((program, flag) for program in found.programs for flag in flags):
            if name in digests and found.programs[program].digests.get(flag, [digests[name]]) != [digests[name]]:
                yield f"Its {program} has other keys in --{flag} than {found.keys[name].path}. Keep to that one."
    issuers = {described(each).get("issuer") for each in host.seen.kubelet_certificates.values()}
    if issuers and found.api_certificate and described(found.api_certificate)["issuer"] not in issuers:
        yield "Another CA than the cluster's has issued its API server's certificate. Its clients would not trust ours."


def _node(old: OldCluster, host: Host) -> Iterator[str]:
    found, config, node = old.findings[host.name], old.kubelet_config(host.name), old.node(host)
    if "docker" in host.seen.beside:
        yield "It runs Docker beside the cluster's runtime. Remove Docker first."
    endpoint = found.flag(KUBELET, "container-runtime-endpoint") or config.get("containerRuntimeEndpoint") or SOCKET
    if endpoint.replace("/var/run/", "/run/").removeprefix("unix://") != SOCKET.removeprefix("unix://"):
        yield f"Its kubelet uses the runtime at {endpoint}. Move the node to containerd, at {SOCKET}, first."
    for name, (usual, fitting) in REQUIRED_FIELDS.items():
        if (value := config.get(name, usual)) != fitting and not (
            name == "cgroupDriver" and found.flag(KUBELET, "cgroup-driver")
        ):
            remedy = f"Set it to {fitting}" if fitting else "Do without it"
            yield f"Its kubelet has {name}: {value}, which cannot be kept. {remedy} first."
    if not node_name(host):
        yield f"Its kubelet has no certificate in {layout.KUBELET_CLIENT}. Turn rotateCertificates on first."
    elif not node:
        yield f"The cluster has no Node {node_name(host)}. Join it, or take it out of the inventory."
    elif NODE not in found.swapped:
        if node["ready"] != "True":
            yield "Its Node is not Ready. Mend that first."
        if node["owner"]:
            yield f"A controller of {node['owner']} owns its Node, and would undo the swap. Release it from that first."
        if node["misfits"]:
            yield f"A restart of its kubelet would end pods: {listed(node['misfits'])}. Mend that, or move them."
        if APISERVER in found.programs and node["address"] != (own := found.flag(APISERVER, "advertise-address")):
            yield f"Its Node is at {node['address']} and its API server at {own}. Give both one address first."


def _member(found: Findings) -> Iterator[str]:
    client, peer = (found.flag(ETCD, f"{each}-urls") for each in ("advertise-client", "initial-advertise-peer"))
    address = urlsplit(peer.partition(",")[0]).hostname or ""
    is_usual = (client, peer) == (f"https://{address}:{ETCD_CLIENT_PORT}", f"https://{address}:{ETCD_PEER_PORT}")
    if not (is_usual and address.replace(".", "").isdecimal()):
        yield (
            f"Its etcd is at {client} and {peer}. Have it advertise one IPv4 address first, with the ports "
            f"{ETCD_CLIENT_PORT} and {ETCD_PEER_PORT}."
        )
    if not found.flag(ETCD, "data-dir").startswith("/"):
        yield "Its etcd has no data-dir on the host. Give it one first."
