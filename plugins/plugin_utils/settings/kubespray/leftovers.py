"""The verdict on each of Kubespray's names that is no setting of ours. docs/kubespray.md is made from it."""

from __future__ import annotations

import json
import re
import shlex
from collections.abc import Callable
from typing import Any

from ...problems import Problems
from .. import downloads, kinds
from ..endpoints import endpoint, in_url
from ..kinds import Kind, boolean
from ..parser import Values
from .verdicts import HONOURED, IGNORED, REFUSED, Name, folded, into, word

# Of our own settings, those that the sample inventory sets to false.
PROTECTIONS = {
    "kube_encrypt_secret_data": "Secrets are written to etcd, and so to backups, unencrypted",
    "kubernetes_audit": "no audit log is written",
    "auto_renew_certificates": "certificates expire unless cluster.yml runs in time",
}
NETWORKS = {"cni": "none", "custom_cni": "custom"}


def _into(setting: str, *path: str, kind: Kind[Any] = word, per_host: bool = True) -> Name:
    return into(setting, *path, kind=kind, per_host=per_host)


def _etcd_flag(flag: str) -> Name:
    return _into("etcd_extra_args", flag, kind=kinds.flag_values)


def _unless(verdict: str, kind: Kind[Any], harmless: Any, words: str, per_host: bool = False) -> Name:
    """None stands for a name of which no value is harmless."""
    shown = "" if harmless is None else f" `{json.dumps(harmless).strip(chr(34))}` passes in silence."
    return Name(verdict, kind, words + shown, lambda value, _: value != harmless, per_host)


def _metrics_patch(kind: Kind[Any], words: str, operation: Callable[[Any], list[dict[str, Any]]]) -> Name:
    def patches(value: Any, _: Values) -> Values:
        patch = {"target": {"kind": "Deployment", "name": "metrics-server"}, "patch": operation(value)}
        return {"metrics_server_patches": [patch]} if value else {}

    return Name(HONOURED, kind, words, patches)


def _added(path: str, value: Any) -> dict[str, Any]:
    return {"op": "add", "path": f"/spec/template/spec/{path}", "value": value}


def _flags(given: Any) -> dict[str, list[str]]:
    if isinstance(given, str) and given.lstrip().startswith("-"):
        # A command line, whose values may hold commas.
        given = [" ".join(shlex.split(flag)) for flag in re.split(r"\s+(?=--)", given.strip())]
    found: dict[str, list[str]] = {}
    for flag in filter(None, kinds.list_of(word).parse(given)):
        name, *value = flag.replace("=", " ", "=" in flag.split()[0]).split(" ", 1)
        found.setdefault(kinds.flag_name.parse(name), []).extend(value or ["true"])
    return found


def _through_the_balancer(local: bool, values: Values) -> Values:
    front = values.get("loadbalancer_apiserver", {})
    name = values.get("apiserver_loadbalancer_domain_name") or front.get("address")
    port = front.get("port") or values.get("kube_apiserver_port", 6443)
    return {} if local or not name else {"kubelet_apiserver_endpoint": endpoint(port).parse(in_url(name))}


def _vip_switch() -> Name:
    words = "False switches `kube_vip_address` off, with a warning. keepalived holds it, not kube-vip."
    return Name(HONOURED, boolean, words, lambda *_: {})


def _other_address(own: str) -> Name:
    words = f"Other hosts use `{own}`. For etcd behind NAT there is `etcd_advertise_address`."
    return Name(IGNORED, folded, words, lambda value, values: value != values.get(own), per_host=True)


NAMES = {
    "access_ip": _other_address("ip"),
    "access_ip6": _other_address("ip6"),
    "container_manager": _unless(REFUSED, folded, "containerd", "Only containerd is installed.", per_host=True),
    "ipv4_stack": _unless(REFUSED, boolean, True, "IPv6 comes only beside IPv4, with `ipv6_stack`."),
    "cilium_kube_proxy_replacement": Name(
        HONOURED,
        Kind("boolean", lambda value: folded.parse(value) == "strict" or _cilium_switch(value)),
        "With Cilium, true or `strict` becomes `kube_proxy_remove`.",
        lambda on, values: {"kube_proxy_remove": True} if on and values.get("kube_network_plugin") == "cilium" else {},
    ),
    "enable_nodelocaldns": _unless(IGNORED, boolean, False, "There is no cache on each node: pods ask CoreDNS."),
    "nodelocaldns_ip": _unless(IGNORED, word, "169.254.25.10", "Nothing listens there."),
    "loadbalancer_apiserver_localhost": Name(
        HONOURED,
        boolean,
        "False makes your balancer the `kubelet_apiserver_endpoint`. Unset, nodes reach the API servers directly.",
        _through_the_balancer,
        per_host=True,
    ),
    "loadbalancer_apiserver_type": _unless(IGNORED, folded, "haproxy", "Each node's balancer is HAProxy."),
    "kube_vip_enabled": _vip_switch(),
    "kube_vip_controlplane_enabled": _vip_switch(),
    "kube_vip_arp_enabled": Name(
        IGNORED,
        boolean,
        "`kube_vip_address` is always announced by ARP.",
        lambda on, values: not on and "kube_vip_address" in values,
    ),
    "kube_encryption_algorithm": _unless(IGNORED, folded, "secretbox", "Secrets are encrypted with secretbox."),
    "kubelet_custom_flags": Name(
        HONOURED,
        Kind("list of flags", _flags),
        "Joins `kubelet_extra_args`.",
        lambda flags, _: {"kubelet_extra_args": flags},
        per_host=True,
    ),
    **{
        f"{whose}_{what}_reserved": _into("kubelet_config_extra_args", f"{whose}Reserved", what)
        for whose in ("kube", "system")
        for what in ("cpu", "memory")
    },
    "eviction_hard": Name(
        HONOURED,
        kinds.mapping_of(word, word),
        "Becomes `evictionHard` in `kubelet_config_extra_args`.",
        lambda limits, _: {"kubelet_config_extra_args": {"evictionHard": limits}} if limits else {},
        per_host=True,
    ),
    "kubelet_rotate_server_certificates": _unless(
        IGNORED, boolean, True, "Kubelets always get their serving certificates from the cluster's CA.", per_host=True
    ),
    "etcd_deployment_type": _unless(IGNORED, folded, "host", "etcd runs as a systemd service."),
    "etcd_max_request_bytes": _etcd_flag("max-request-bytes"),
    "etcd_compaction_retention": _etcd_flag("auto-compaction-retention"),
    "etcd_metrics": _etcd_flag("metrics"),
    "etcd_listen_metrics_urls": _etcd_flag("listen-metrics-urls"),
    "etcd_backup_prefix": _unless(IGNORED, word, "/var/backups", "Set `etcd_backup_directory`.", per_host=True),
    "etcd_backup_retention_count": _unless(IGNORED, word, None, "Set `etcd_backup_keep`."),
    "etcd_events_cluster_enabled": _unless(IGNORED, boolean, False, "Events lie in the one etcd."),
    "no_proxy_exclude_workers": _unless(IGNORED, boolean, False, "No list of hosts is needed, so none is made."),
    "files_repo": Name(
        HONOURED, kinds.url, "Becomes `download_mirror`.", lambda url, _: {"download_mirror": url}, per_host=True
    ),
    "registry_host": Name(
        HONOURED,
        downloads.repository,
        "Becomes the default of every `*_image_repo`.",
        lambda host, _: dict.fromkeys(downloads.IMAGE_REPOSITORIES.values(), host),
        per_host=True,
    ),
    "metrics_server_container_port": _unless(IGNORED, kinds.port, 10250, "Use `metrics_server_patches`."),
    "metrics_server_host_network": _unless(IGNORED, boolean, False, "API servers reach it on the pod network."),
    "metrics_server_kubelet_preferred_address_types": Name(
        IGNORED,
        word,
        "Nodes are asked at their InternalIP.",
        lambda types, _: not types.startswith("InternalIP"),
    ),
    "metrics_server_kubelet_insecure_tls": _metrics_patch(
        boolean,
        "True stops the check of kubelets' certificates, with a warning. Unset, they are checked.",
        lambda _: [{**_added("containers/0/args/2", "--kubelet-insecure-tls"), "op": "replace"}],
    ),
    **{
        f"metrics_server_{bound}_{what}": _into("metrics_server_resources", bound, what, per_host=False)
        for bound in ("requests", "limits")
        for what in ("cpu", "memory")
    },
    "metrics_server_extra_affinity": _metrics_patch(
        kinds.mapping, "Becomes the pods' affinity.", lambda affinity: [_added("affinity", affinity)]
    ),
    "metrics_server_extra_tolerations": _metrics_patch(
        kinds.list_of(kinds.mapping),
        "Joins the pods' tolerations.",
        lambda tolerations: [_added("tolerations/-", each) for each in tolerations],
    ),
    "metallb_speaker_enabled": Name(
        REFUSED,
        boolean,
        "MetalLB always runs its speakers. To run it without, list it in `kube_extra_manifests`.",
        lambda on, values: not on and values.get("metallb_enabled"),
    ),
    "metallb_namespace": _unless(IGNORED, word, "metallb-system", "MetalLB runs in its usual namespace."),
}


def respelt(variables: Values) -> Values:
    """Before they are parsed: where one of our names has other values or another rule in Kubespray."""
    found = dict(variables)
    if found.get("dns_domain"):
        found.pop("cluster_name", None)
    if found.get("ipv6_stack") not in (None, ""):
        found.pop("enable_dual_stack_networks", None)
    if network := NETWORKS.get(str(found.get("kube_network_plugin")).strip().lower()):
        found["kube_network_plugin"] = network
    return found


def conclude(values: Values, ours: Values, problems: Problems) -> None:
    for name in ("kube_vip_enabled", "kube_vip_controlplane_enabled"):
        if values.get(name) is False and ours.pop("kube_vip_address", None):
            problems.warn(f"kube_vip_address has no effect, because {name} is false. Take that out.")
    if values.get("kube_vip_enabled") and "kube_vip_address" not in values:
        problems.warn("kube_vip_enabled has no effect without kube_vip_address. For Services, use MetalLB.")
    _warn_of_protections(values, problems)


def _warn_of_protections(values: Values, problems: Problems) -> None:
    for name in (name for name in PROTECTIONS if values.get(name) is False):
        problems.warn(f"{name} is false, which switches off a protection: {PROTECTIONS[name]}.")
    if values.get("metrics_server_kubelet_insecure_tls") and values.get("metrics_server_enabled", True):
        problems.warn(
            "metrics_server_kubelet_insecure_tls is true, which switches off a protection: metrics-server does not "
            "check the kubelets' certificates."
        )


def _cilium_switch(value: Any) -> bool:
    return folded.parse(value) not in ("partial", "disabled") and boolean.parse(value)
