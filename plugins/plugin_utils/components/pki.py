"""Root's own credentials. Those of a service belong to its part, and change under its gate."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ...module_utils import layout
from ...module_utils.host.part import Directory, Part
from ...module_utils.kube.access import ADMINS
from ..cluster.spec import Cluster, Host


def leaf(
    cluster: Cluster, stem: str, ca: str, name: str, usages: Sequence[str], owner: str = "root", **more: Any
) -> dict[str, Any]:
    identity = {"common_name": name[:64], "usages": list(usages), **_terms(cluster), **more}
    return {"kind": "leaf", "path": f"{stem}.crt", "ca_path": ca, "owner": owner, "group": owner, **identity}


def kubeconfig(cluster: Cluster, path: str, name: str, *groups: str, owner: str = "root") -> dict[str, Any]:
    """For the API server on the same host."""
    return {
        "kind": "kubeconfig",
        "path": path,
        "ca_path": layout.CA,
        "owner": owner,
        "group": owner,
        "common_name": name,
        "organizations": list(groups),
        "server": cluster.local_api_url,
        **_terms(cluster),
    }


def _terms(cluster: Cluster) -> dict[str, Any]:
    lifetime, key_type = cluster.settings.kube_certificate_lifetime, cluster.settings.kube_key_type
    return {"lifetime": lifetime, "renew_before": lifetime // 3, "key_type": key_type, "exact": True}


def parts(cluster: Cluster, host: Host) -> list[Part]:
    if not host.is_server:
        return []
    certificates = [leaf(cluster, layout.ETCD_CLIENT, layout.ETCD_CA, "kube-etcd-healthcheck-client", ["client"])]
    if host.is_control_plane:
        certificates += [
            leaf(
                cluster,
                layout.SUPER_ADMIN,
                layout.CA,
                "kubernetes-super-admin",
                ["client"],
                organizations=["system:masters"],
            ),
            kubeconfig(cluster, layout.SUPER_ADMIN_KUBECONFIG, "kubernetes-super-admin", "system:masters"),
            kubeconfig(cluster, layout.ADMIN_KUBECONFIG, "kubernetes-admin", ADMINS),
        ]
    directories = [Directory(path) for path in (layout.KUBERNETES, layout.PKI, f"{layout.PKI}/etcd")]
    return [Part("pki", directories=directories, certificates=certificates)]
