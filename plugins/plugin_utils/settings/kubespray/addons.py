"""Add-ons: those that we have too, and those that are left to the operator."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .. import kinds
from ..kinds import Kind, boolean, list_of
from ..parser import Values
from .verdicts import REFUSED, Name, detail, doubtful, folded, given, honoured, ignored, into, refused, word

WORKLOADS = {"controller": "Deployment", "speaker": "DaemonSet"}
BRING = "Install it with `kube_helm_releases` or `kube_extra_manifests`."
Operations = list[dict[str, Any]]


def _patch(setting: str, kind: str, name: str, operations: Operations) -> Values:
    return {setting: [{"target": {"kind": kind, "name": name}, "patch": operations}]}


def _added(path: str, value: Any) -> dict[str, Any]:
    return {"op": "add", "path": f"/spec/template/spec/{path}", "value": value}


def _metrics_patch(kind: Kind[Any], words: str, operations: Callable[[Any], Operations]) -> Name:
    def effect(value: Any, _: Values) -> Values:
        return _patch("metrics_server_patches", "Deployment", "metrics-server", operations(value)) if value else {}

    return honoured(kind, words, effect)


def _balancer_class(name: str, _: Values) -> Values:
    flag = [_added("containers/0/args/-", f"--lb-class={name}")]
    return {
        "metallb_patches": [{"target": {"kind": kind, "name": each}, "patch": flag} for each, kind in WORKLOADS.items()]
    }


def _plain_pool(ranges: list[str], values: Values) -> Values:
    """As releases before 2.22 gave it. Later ones do not read it."""
    if not ranges or values.get("metallb_config") or values.get("metallb_addresses"):
        return {}
    if values.get("metallb_protocol", "layer2") != "layer2":
        raise ValueError("Describe the pool and its BGP peers in metallb_config.")
    name = given("metallb_pool_name", values)
    pool = {"ip_range": ranges, **{key: given(f"metallb_{key}", values) for key in ("auto_assign", "avoid_buggy_ips")}}
    return {"metallb_config": {"address_pools": {name: pool}, "layer2": [name]}}


def _cert_manager(key: str, kind: Kind[Any], *others: str) -> Name:
    def effect(value: Any, _: Values) -> Values:
        return {"cert_manager_values": {key: value, **{each: {key: value} for each in others}}} if value else {}

    return honoured(kind, f"Becomes `{key}` in `cert_manager_values`.", effect)


def _reclaim_policy(policy: str, _: Values) -> Values:
    operation = {"op": "add", "path": "/reclaimPolicy", "value": policy.capitalize()}
    return _patch("local_path_provisioner_patches", "StorageClass", "local-path", [operation])


NAMES = {
    "metrics_server_kubelet_insecure_tls": _metrics_patch(
        boolean,
        "True stops the check of kubelets' certificates, with a warning. Unset, they are checked.",
        lambda _: [{**_added("containers/0/args/2", "--kubelet-insecure-tls"), "op": "replace"}],
    ),
    **{
        f"metrics_server_{bound}_{what}": into("metrics_server_resources", bound, what)
        for bound in ("requests", "limits")
        for what in ("cpu", "memory")
    },
    "metrics_server_extra_affinity": _metrics_patch(
        kinds.mapping, "Becomes the pods' affinity.", lambda affinity: [_added("affinity", affinity)]
    ),
    "metrics_server_extra_tolerations": _metrics_patch(
        list_of(kinds.mapping),
        "Joins the pods' tolerations.",
        lambda tolerations: [_added("tolerations/-", each) for each in tolerations],
    ),
    **ignored("Use `metrics_server_patches`.", "metrics_server_container_port metrics_server_host_network"),
    "metrics_server_kubelet_preferred_address_types": doubtful(
        word, "Kubelets are asked at their InternalIP.", lambda types, _: not types.startswith("InternalIP")
    ),
    **{
        f"metallb_{workload}_{key}": into("metallb_config", workload, key, kind=kind)
        for workload in WORKLOADS
        for key, kind in (("nodeselector", kinds.labels), ("tolerations", list_of(kinds.mapping)))
    },
    "metallb_loadbalancer_class": honoured(word, "MetalLB serves only Services of that class.", _balancer_class),
    "metallb_ip_range": honoured(
        list_of(kinds.address_range), "Without `metallb_config`, it is the pool.", _plain_pool
    ),
    **{
        f"metallb_{part}": detail(kind, "metallb_ip_range")
        for part, kind in {
            "pool_name": kinds.dns_name,
            "auto_assign": boolean,
            "avoid_buggy_ips": boolean,
            "protocol": folded,
        }.items()
    },
    **refused("Describe them in `metallb_config`.", "metallb_peers metallb_additional_address_pools"),
    "metallb_speaker_enabled": Name(
        REFUSED,
        boolean,
        "MetalLB always runs its speakers. To run it without, list it in `kube_extra_manifests`.",
        lambda on, values: not on and values.get("metallb_enabled"),
    ),
    **ignored(
        "It runs in its usual namespace.", "metallb_namespace cert_manager_namespace local_path_provisioner_namespace"
    ),
    "local_path_provisioner_reclaim_policy": honoured(
        kinds.choice("delete", "retain"), "Becomes that of the StorageClass.", _reclaim_policy
    ),
    **refused(
        "The class is `local-path`. Add another, for `rancher.io/local-path`, with `kube_extra_manifests`.",
        "local_path_provisioner_storage_class",
    ),
    "cert_manager_tolerations": _cert_manager("tolerations", list_of(kinds.mapping), "webhook", "cainjector"),
    "cert_manager_affinity": _cert_manager("affinity", kinds.mapping, "webhook", "cainjector"),
    "cert_manager_dns_policy": _cert_manager("podDnsPolicy", word),
    "cert_manager_dns_config": _cert_manager("podDnsConfig", kinds.mapping),
    "cert_manager_controller_extra_args": _cert_manager("extraArgs", list_of(word)),
    **{f"cert_manager_{name}_proxy": _cert_manager(f"{name}_proxy", word) for name in ("http", "https", "no")},
    **refused(
        "Mount the CA with `volumes` and `volumeMounts` in `cert_manager_values`.", "cert_manager_trusted_internal_ca"
    ),
    **ignored("`ingress_enabled` runs Traefik. Or install NGINX with `kube_helm_releases`.", "ingress_nginx_enabled"),
    **refused(
        BRING,
        "*_csi_enabled csi_snapshot_controller_enabled persistent_volumes_enabled local_volume_provisioner_enabled "
        "cephfs_provisioner_enabled rbd_provisioner_enabled",
    ),
    **ignored(
        BRING,
        "argocd_enabled registry_enabled ingress_alb_enabled node_feature_discovery_enabled nvidia_accelerator_enabled "
        "scheduler_plugins_enabled prometheus_operator_crds_enabled deploy_netchecker",
    ),
}
