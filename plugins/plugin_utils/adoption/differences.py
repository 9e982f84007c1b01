"""How the programs that an inventory describes would differ from those that run."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from ...module_utils.adoption.findings import (
    APISERVER,
    CONTROLLER_MANAGER,
    ETCD,
    KUBELET,
    REPLACED,
    SCHEDULER,
    Findings,
)
from ...module_utils.host.processes import Flags, parse_flags
from .. import catalogue
from ..addons import registry
from ..cluster.spec import Cluster, Host
from ..components import api_policy, control_plane, etcd, formats, node
from ..problems import Problems, listed
from . import essentials
from .old_cluster import OldCluster, described

SETTINGS = {
    ETCD: "etcd_extra_args",
    APISERVER: "kube_apiserver_extra_args",
    CONTROLLER_MANAGER: "kube_controller_extra_args",
    SCHEDULER: "kube_scheduler_extra_args",
    KUBELET: "kubelet_extra_args",
}
# These follow from the essentials.
IMPLIED = {
    ETCD: "name data-dir advertise-client-urls initial-advertise-peer-urls",
    APISERVER: "advertise-address secure-port service-cluster-ip-range",
    CONTROLLER_MANAGER: "cluster-cidr service-cluster-ip-range node-cidr-mask-size node-cidr-mask-size-ipv4 "
    "node-cidr-mask-size-ipv6",
    SCHEDULER: "",
    KUBELET: "hostname-override node-ip",
}
# Ours are added where there is none. They change nothing for a client.
ADDED = {
    ETCD: "feature-gates listen-metrics-urls watch-progress-notify-interval experimental-initial-corrupt-check "
    "experimental-watch-progress-notify-interval",
    APISERVER: "shutdown-delay-duration shutdown-watch-termination-grace-period",
}
# What a flag that is not given comes to.
DEFAULTS = {
    "anonymous-auth": "true",
    "cluster-name": "kubernetes",
    "cluster-signing-duration": "8760h0m0s",
    "election-timeout": "1000",
    "heartbeat-interval": "100",
    "leader-elect": "true",
    "profiling": "true",
    "quota-backend-bytes": str(2 << 30),
    "service-node-port-range": "30000-32767",
    "tls-min-version": "VersionTLS12",
}
SPELLINGS = {"True": "true", "False": "false", "31536000s": "8760h0m0s", "TLS1.2": "VersionTLS12"}
# Likewise in the kubelet's configuration.
FIELD_DEFAULTS = {
    "authentication": {"anonymous": {"enabled": False}, "webhook": {"enabled": True}},
    "authorization": {"mode": "Webhook"},
    "failSwapOn": True,
    "healthzBindAddress": "127.0.0.1",
    "healthzPort": 10248,
    "maxPods": 110,
    "port": 10250,
    "resolvConf": "/etc/resolv.conf",
    "tlsMinVersion": "VersionTLS12",
    "logging": {
        "flushFrequency": 0,
        "verbosity": 0,
        "options": {each: {"infoBufferSize": "0"} for each in ("json", "text")},
    },
}
REPLACED_FIELDS = (
    *("apiVersion", "kind", "authentication.x509.clientCAFile", "cgroupDriver", "containerRuntimeEndpoint"),
    *("rotateCertificates", "serverTLSBootstrap", "staticPodPath"),
)
# Those that make no objects of their own, or stay foreign.
QUIET_ADDONS = ("coredns", "kube_proxy", "helm", "extra")
Path = tuple[str, ...]


def refuse(cluster: Cluster, old: OldCluster, dropped: Collection[str], remedy: str, problems: Problems) -> None:
    def differs(what: str, ours: Any, live: Any, *names: str) -> None:
        problems.refuse(f"{what} would be {_shown(ours)}, but the cluster runs with {_shown(live)}. {remedy}", *names)

    for setting, value in essentials.of_cluster(cluster, old, problems).items():
        for host in (host for host in cluster.hosts if host.is_node or setting not in essentials.FOREIGN):
            if (ours := essentials.in_effect(cluster, host, setting)) != value:
                differs(setting, ours, value)
    for host in cluster.hosts:
        found = old.findings[host.name]
        for setting, value in essentials.of_host(old, host).items():
            if (ours := essentials.in_effect(cluster, host, setting)) != value:
                differs(setting, ours, value, host.name)
        if not host.interface:
            continue
        for name, flags in of_flags(cluster, host, found, dropped).items():
            for flag, (ours, live) in flags.items():
                differs(f"--{flag} of {name} ({SETTINGS[name]})", ours, live, host.name)
        for path, (ours, live) in of_kubelet(cluster, host, old).items():
            differs(f"{'.'.join(path)} of the kubelet (kubelet_config_extra_args)", ours, live, host.name)
        for sentence in (*_files(host, found), *_names(cluster, host, found)):
            problems.refuse(f"{sentence} {remedy}", host.name)
    if more := [name for name in registry.enabled_names(cluster) if name not in QUIET_ADDONS]:
        problems.refuse(
            f"The inventory switches on the add-ons {listed(more)}, and those that the cluster has stay foreign. "
            "Switch them off until the cluster is committed."
        )
    if cluster.settings.kube_vip_address or cluster.settings.etcd_external_endpoints:
        setting = "kube_vip_address" if cluster.settings.kube_vip_address else "etcd_external_endpoints"
        problems.refuse(
            f"{setting} is set, and what the cluster has for that stays as it is. Unset it.", setting=setting
        )


def of_flags(
    cluster: Cluster, host: Host, found: Findings, dropped: Collection[str]
) -> dict[str, dict[str, tuple[list[str], list[str]]]]:
    """By program and flag, our values and the live ones."""
    result = {}
    for name, ours in our_flags(cluster, host).items():
        live = live_flags(found, name, dropped)
        settled = {*REPLACED[name], *IMPLIED[name].split(), *(set(ADDED.get(name, "").split()) - live.keys())}
        result[name] = {
            flag: (ours.get(flag, []), live.get(flag, []))
            for flag in sorted({*ours, *live} - settled)
            if not _agree(flag, ours.get(flag, []), live.get(flag, []))
        }
    return result


def live_flags(found: Findings, name: str, dropped: Collection[str]) -> Flags:
    given = found.programs[name].flags if name in found.programs else {}
    flags = {flag: values for flag, values in given.items() if f"{name}:{flag}" not in dropped}
    if name == ETCD and flags and catalogue.numbers(found.programs[ETCD].version or "0") >= (3, 6):
        # Our unit has the new spellings, and etcd refuses both at once.
        flags = {flag.replace("experimental-watch-progress", "watch-progress"): each for flag, each in flags.items()}
        for value in flags.pop("experimental-initial-corrupt-check", ()):
            is_on = json.dumps(value.lower() in ("true", "t", "1"))
            flags["feature-gates"] = [",".join([*flags.get("feature-gates", ()), f"InitialCorruptCheck={is_on}"])]
    # The log itself is kept, in the one place to which our server may write.
    return flags | {flag: [api_policy.AUDIT_LOG] for flag in given.keys() - flags.keys() if flag == "audit-log-path"}


def our_flags(cluster: Cluster, host: Host) -> dict[str, Flags]:
    parts = [*etcd.parts(cluster, host), *control_plane.parts(cluster, host)]
    parts += [node.kubelet(cluster, host)] if host.is_node else []
    flags = {part.name: parse_flags(formats.command_line(part)[1:]) for part in parts if part.name in SETTINGS}
    for variable, value in host.settings.etcd_extra_vars.items() if host.is_etcd else ():
        if variable.startswith("ETCD_"):
            flags[ETCD].setdefault(variable[5:].lower().replace("_", "-"), []).append(value)
    return flags


def of_kubelet(cluster: Cluster, host: Host, old: OldCluster) -> dict[Path, tuple[Any, Any]]:
    """By field, ours and the live one. None stands for unset."""
    if not (host.is_node and KUBELET in old.findings[host.name].programs):
        return {}
    ours, live, usual = map(leaves, (node.kubelet_config(cluster, host), old.kubelet_config(host.name), FIELD_DEFAULTS))
    # It has no effect before 1.35, and from then on a kubelet that runs on cgroup v1 has it.
    settled = (*REPLACED_FIELDS, *(() if ("failCgroupV1",) in live else ["failCgroupV1"]))
    return {
        path: (ours.get(path), live.get(path))
        for path in sorted({*ours, *live})
        if ".".join(path) not in settled and ours.get(path, usual.get(path)) != live.get(path, usual.get(path))
    }


def leaves(table: Mapping[str, Any], above: Path = ()) -> dict[Path, Any]:
    """Without what kubeadm writes for a field that is unset. An empty evictionHard switches evictions off."""
    found: dict[Path, Any] = {}
    for name, value in table.items():
        if isinstance(value, dict) and (value or name != "evictionHard"):
            found |= leaves(value, (*above, str(name)))
        elif value not in (None, "0s"):
            found[*above, str(name)] = value
    return found


def lost_names(cluster: Cluster, host: Host, found: Findings) -> list[str]:
    """Of the old API server's certificate, those that ours would lack."""
    server = [part for part in control_plane.parts(cluster, host) if part.name == APISERVER]
    ours = {name for part in server for name in part.certificates[0]["sans"]}
    return sorted(set(described(found.api_certificate).get("sans", ())) - ours) if server else []


def _names(cluster: Cluster, host: Host, found: Findings) -> Iterator[str]:
    if lost := lost_names(cluster, host, found):
        yield f"The API's certificate would lose {listed(lost)} (supplementary_addresses_in_ssl_keys)."


def _files(host: Host, found: Findings) -> Iterator[str]:
    given = host.settings.kube_control_plane_extra_files
    for name, file in found.files.items():
        if name not in given or hashlib.sha256(given[name]).hexdigest() != file.digest:
            yield f"kube_control_plane_extra_files lacks {name} as the cluster has it."


def _agree(flag: str, ours: list[str], live: list[str]) -> bool:
    ours, live = ([SPELLINGS.get(each, each) for each in side] or [DEFAULTS.get(flag, "")] for side in (ours, live))
    if flag.startswith("listen-"):
        # Ours listens on loopback too.
        mine, theirs = (
            {url for each in side for url in each.split(",") if "//127.0.0.1:" not in url} for side in (ours, live)
        )
        return mine == theirs and len(ours) == 1
    return ours == live


def _shown(value: Any) -> str:
    return (
        "none"
        if value in (None, [])
        else json.dumps(value[0] if isinstance(value, list) and len(value) == 1 else value)
    )
