"""adopted.yml: the settings under which our units do what the old ones do."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any
from urllib.parse import urlsplit

import yaml

from ...module_utils.adoption.findings import APISERVER, CONTAINERD, ETCD, KUBELET, CarriedFile
from .. import catalogue
from ..cluster import hosts, survey
from ..cluster.spec import Cluster, Host
from ..components.etcd import variable_of
from ..problems import Problems
from ..settings.kubespray.nodes import KERNEL_DEFAULTS
from . import differences, essentials, for_later
from .differences import Path
from .essentials import Values
from .old_cluster import OldCluster, described, parsed

ALL = "all"
# A layer of each mapping holds what was found, and another what switches our protections off.
ADOPTED, UNHARDENED = "__adopted", "__unhardened"
PROTECTIONS = (
    "anonymous-auth",
    "profiling",
    "tls-cipher-suites",
    "tlsCipherSuites",
    "enableProfilingHandler",
    "enableDebugFlagsHandler",
)
LEFT = ("kube_encrypt_secret_data", "kubernetes_audit", "metrics_server_enabled", *essentials.FOREIGN)
# By flag, our setting and etcd's own default.
OF_ETCD = {
    "heartbeat-interval": ("etcd_heartbeat_interval", 100),
    "election-timeout": ("etcd_election_timeout", 1000),
    "snapshot-count": ("etcd_snapshot_count", 10000),
    "quota-backend-bytes": ("etcd_quota_backend_bytes", 2 << 30),
}
HEAD = """\
---
# The cluster as `adopt` has found it. Keep this file in the inventory, beside your own. See docs/adoption.md.
# It holds no secret. What may hold one is in the files that `src` names.
"""
OF_THE_REST = "    # After the commit, delete these as you are ready, and run cluster.yml.\n"


@dataclass
class Proposal:
    groups: dict[str, Values] = field(default_factory=lambda: {ALL: {}})
    by_host: dict[str, Values] = field(default_factory=dict)

    def variables(self, entry: hosts.Entry) -> Values:
        scopes = [self.groups.get(name, {}) for name in (ALL, *sorted(entry.groups))]
        return {name: value for scope in (*scopes, self.by_host.get(entry.name, {})) for name, value in scope.items()}

    def text(self) -> str:
        def block(values: Values, indent: int) -> str:
            dumped = yaml.dump(values, Dumper=_Dumper, sort_keys=False, width=1000, allow_unicode=True)
            return re.sub(r"(?m)^(?=.)", " " * indent, dumped) if values else ""

        left = {name: value for name, value in self.groups[ALL].items() if name in LEFT or UNHARDENED in name}
        lasting = {name: value for name, value in self.groups[ALL].items() if name not in left}
        children = {name: {"vars": values} for name, values in self.groups.items() if name != ALL and values}
        rest = {"children": children, "hosts": {name: values for name, values in self.by_host.items() if values}}
        more = block({name: values for name, values in rest.items() if values}, 2)
        return f"{HEAD}all:\n  vars:\n{block(lasting, 4)}\n{OF_THE_REST}{block(left, 4)}" + (more and f"\n{more}")


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_text(self, text: str) -> yaml.ScalarNode:
        # Or Ansible would take the operator's text for a template.
        tag = "!unsafe" if re.search("{[{%#]", text) else "tag:yaml.org,2002:str"
        return self.represent_scalar(tag, text, "|" if "\n" in text else None)


_Dumper.add_representer(str, _Dumper.represent_text)
# Ansible's names of hosts are of a subclass.
_Dumper.add_multi_representer(str, _Dumper.represent_text)


def make(
    found: survey.Survey, old: OldCluster, dropped: Collection[str], place: Callable[[str, CarriedFile], str]
) -> Proposal:
    """It goes by the defaults and not by the inventory, so it is the same with an earlier one in there.

    `place` gives the `src` of a file that may hold a secret.
    """
    cluster, proposal = found.cluster, Proposal()
    common = proposal.groups[ALL]
    common["kube_cluster_name"] = cluster.settings.kube_cluster_name or _name(old)
    whole = {**essentials.of_cluster(cluster, old, found.problems), **_habits(old)}
    common |= {name: value for name, value in whole.items() if value != essentials.default(name)}
    own = {host.name: essentials.unless_usual(essentials.of_host(old, host), host) for host in cluster.hosts}
    for host in cluster.control_plane:
        if not (host.is_worker or old.node(host).get("is_tainted", True)):
            own[host.name]["kube_schedule_on_control_plane"] = True
    for setting in ("host_swap", "host_firewall"):
        if all(setting in own[host.name] for host in cluster.nodes):
            common[setting] = own[cluster.nodes[0].name][setting]
            own = {name: {key: values[key] for key in values if key != setting} for name, values in own.items()}
    proposal.by_host = own
    # etcd refuses a flag that the inventory gives as a variable.
    kept = ("ansible_host", "etcd_extra_vars")
    bare = [replace(each, variables={n: v for n, v in each.variables.items() if n in kept}) for each in found.entries]
    usual = applied(proposal, bare, Problems())
    names = {
        name for host in usual.control_plane for name in differences.lost_names(usual, host, old.findings[host.name])
    }
    common |= {"supplementary_addresses_in_ssl_keys": sorted(names)} if names else {}
    fields = {host.name: _fields(usual, host, old, dropped, place) for host in usual.hosts if host.interface}
    for setting in dict.fromkeys(setting for each in fields.values() for setting in each):
        _spread(proposal, usual, setting, {name: each[setting] for name, each in fields.items() if setting in each})
    return proposal


def applied(proposal: Proposal, entries: Sequence[hosts.Entry], problems: Problems) -> Cluster:
    """The cluster once the file is in the inventory, where the operator's variables win over those of its groups."""

    def with_it(entry: hosts.Entry) -> hosts.Entry:
        theirs = {
            name: value for name, value in entry.variables.items() if not re.search(f"{ADOPTED}|{UNHARDENED}", name)
        }
        return replace(entry, variables={**proposal.variables(entry), **theirs})

    return survey.cluster_of([with_it(entry) for entry in entries], problems)


def _name(old: OldCluster) -> str:
    """The installers' defaults would be every cluster's name."""
    given = str(old.kubeadm.get("clusterName", "")).lower()
    is_own = given not in ("kubernetes", "cluster.local") and re.fullmatch(
        r"[a-z0-9]([a-z0-9.-]{0,61}[a-z0-9])?", given
    )
    return (
        given
        if is_own
        else "k8s-" + "".join(key.digest[:6] for name, key in old.server.keys.items() if name == "pki/ca.crt")
    )


def _habits(old: OldCluster) -> Values:
    bits = described(old.server.api_certificate).get("bits")
    values: Values = {"kube_key_type": {256: "ecdsa-p256", 4096: "rsa-4096"}.get(bits or 0, "rsa-2048")}
    for found in old.running(ETCD).values():
        values |= {name: int(found.flag(ETCD, flag, str(usual))) or usual for flag, (name, usual) in OF_ETCD.items()}
    front = urlsplit(f"https://{old.kubeadm.get('controlPlaneEndpoint', '')}")
    servers = {found.flag(APISERVER, "advertise-address") for found in old.running(APISERVER).values()}
    if front.hostname and front.hostname not in servers:
        values["loadbalancer_apiserver"] = {"address": front.hostname, **({"port": front.port} if front.port else {})}
    if repository := old.kubeadm.get("imageRepository"):
        values["kube_image_repo"] = repository
    values |= for_later.of_kube_proxy(parsed(old.view["kube-proxy"], "The ConfigMap kube-system/kube-proxy"))
    # Ours is not to be older than the one that it replaces.
    runtimes = [found.programs[CONTAINERD].version or "0" for found in old.running(CONTAINERD).values()]
    usual = catalogue.COMPANIONS.get(catalogue.minor(old.server.programs[APISERVER].version), {}).get("containerd", "0")
    if (newest := max(usual, *runtimes, "0", key=catalogue.numbers)) != usual:
        values["containerd_version"] = newest
    values |= for_later.of_corefile(old.view["coredns"])[0]
    return values | {"kubernetes_audit": False, "metrics_server_enabled": False}


def _fields(
    cluster: Cluster, host: Host, old: OldCluster, dropped: Collection[str], place: Callable[[str, CarriedFile], str]
) -> dict[str, dict[Path, Any]]:
    """By mapping that the host has a use for, its keys."""
    found = old.findings[host.name]
    fields: dict[str, dict[Path, Any]] = {}
    for name, flags in differences.of_flags(cluster, host, found, dropped).items():
        given = {flag: live[0] if len(live) == 1 else live for flag, (_, live) in flags.items()}
        if name == APISERVER and given.get("authentication-config") == []:
            # That flag keeps our file away, in which anonymous requests get only the health checks.
            given["anonymous-auth"] = found.flag(APISERVER, "anonymous-auth", "true").lower()
            del given["authentication-config"]
        taken = host.settings.etcd_extra_vars if name == ETCD else ()
        fields[differences.SETTINGS[name]] = {
            (flag,): each for flag, each in given.items() if variable_of(flag) not in taken
        }
    if host.is_control_plane:
        fields["kube_control_plane_extra_files"] = {
            (name,): {"src": place(name, file)} if file.text is None else file.text
            for name, file in found.files.items()
        }
    if host.is_node:
        fields["kubelet_config_extra_args"] = {
            path: live for path, (_, live) in differences.of_kubelet(cluster, host, old).items()
        }
        fields["containerd_extra_config"] = for_later.of_containerd(found)[0]
        # Or a new host's kubelet would not start.
        by_flag = found.flag(KUBELET, "protect-kernel-defaults") == "true"
        is_strict = by_flag or old.kubelet_config(host.name).get("protectKernelDefaults")
        fields["host_sysctls"] = {(key,): value for key, value in KERNEL_DEFAULTS.items() if is_strict}
    return fields


def _spread(proposal: Proposal, cluster: Cluster, setting: str, by_host: Mapping[str, Mapping[Path, Any]]) -> None:
    """Each key goes to the widest group that agrees on it, so that a host which is added later gets it too."""
    concerned = [host for host in cluster.hosts if host.name in by_host]
    scopes = {
        ALL: concerned,
        hosts.CONTROL_PLANE: [host for host in concerned if host.is_control_plane],
        hosts.WORKERS: [host for host in concerned if host.is_worker],
    }
    placed: dict[str, set[Path]] = {host.name: set() for host in concerned}
    for group, members in scopes.items():
        shared = {
            path: value
            for path, value in (by_host[members[0].name].items() if members else ())
            if all(by_host[host.name].get(path, ...) == value and not _names_it(host, path, value) for host in members)
            and any(path not in placed[host.name] for host in members)
        }
        _layer(
            proposal.groups.setdefault(group, {}), setting, shared, "" if group == ALL else group.removeprefix("kube")
        )
        for host in members:
            placed[host.name] |= shared.keys()
    for name, keys in by_host.items():
        _layer(
            proposal.by_host[name], setting, {path: keys[path] for path in keys if path not in placed[name]}, "_host"
        )


def _names_it(host: Host, path: Path, value: Any) -> bool:
    own = "|".join(map(re.escape, filter(None, (host.address, host.address6, host.etcd_address))))
    return path[-1] in ("providerID", "provider-id") or bool(re.search(rf"(?<![\w.])({own})(?![\w.])", str(value)))


def _layer(values: Values, setting: str, keys: Mapping[Path, Any], suffix: str) -> None:
    lax = {path: value for path, value in keys.items() if path[0] in PROTECTIONS and value in (None, [], "true")}
    for layer, own in ((ADOPTED, {path: keys[path] for path in keys if path not in lax}), (UNHARDENED, lax)):
        values |= {f"{setting}{layer}{suffix}": for_later.nested(own)} if own else {}
