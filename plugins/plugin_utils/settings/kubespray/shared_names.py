"""Settings of ours that Kubespray has too, but with other values, another rule or another default."""

from __future__ import annotations

from ...problems import Problems
from ..parser import Values
from . import facts

# Those that the sample inventory sets to false.
PROTECTIONS = {
    "kube_encrypt_secret_data": "Secrets are written to etcd, and so to backups, unencrypted",
    "kubernetes_audit": "no audit log is written",
    "auto_renew_certificates": "certificates expire unless cluster.yml runs in time",
}
NETWORKS = {"cni": "none", "custom_cni": "custom"}


def respelt(variables: Values) -> Values:
    """Before they are parsed."""
    found = dict(variables)
    if found.get("dns_domain"):
        found.pop("cluster_name", None)
    if found.get("ipv6_stack") not in (None, ""):
        found.pop("enable_dual_stack_networks", None)
    if network := NETWORKS.get(str(found.get("kube_network_plugin")).strip().lower()):
        found["kube_network_plugin"] = network
    # There it is the key of the label that says linux.
    if facts.is_default("kube_proxy_nodeselector", found.get("kube_proxy_nodeselector")):
        found.pop("kube_proxy_nodeselector", None)
    return found


def conclude(values: Values, ours: Values, problems: Problems) -> None:
    """`values` has Kubespray's names too. `ours` loses what they switch off."""
    for name in ("kube_vip_enabled", "kube_vip_controlplane_enabled"):
        if values.get(name) is False and ours.pop("kube_vip_address", None):
            problems.warn(f"kube_vip_address has no effect, because {name} is false. Take that out.")
    if values.get("kube_vip_enabled") and "kube_vip_address" not in values:
        problems.warn("kube_vip_enabled has no effect without kube_vip_address. For Services, use MetalLB.")
    has_own = {"kubernetes_audit": ours.get("kube_apiserver_extra_args", {}).get("audit-policy-file")}
    for name in (name for name in PROTECTIONS if values.get(name) is False and not has_own.get(name)):
        problems.warn(f"{name} is false, which switches off a protection: {PROTECTIONS[name]}.")
    if values.get("metrics_server_kubelet_insecure_tls"):
        problems.warn(
            "metrics_server_kubelet_insecure_tls is true, which switches off a protection: metrics-server does not "
            "check the kubelets' certificates."
        )


def warn_of_prefixes(ours: Values, problems: Problems) -> None:
    """For an inventory of Kubespray. Our default stays: who is who must not hang on which other names are set."""
    there = {
        "username": "-" if ours.get("kube_oidc_username_claim") == "email" else f"{ours.get('kube_oidc_url')}#",
        **({"groups": "-"} if "kube_oidc_groups_claim" in ours else {}),
    }
    lines = [
        f'{name}: "{prefix}"' for part, prefix in there.items() if (name := f"kube_oidc_{part}_prefix") not in ours
    ]
    if lines and ours.get("kube_oidc_auth") and "jwt" not in ours.get("kube_apiserver_authentication_config", {}):
        problems.warn(
            f"Names from OIDC start with oidc: here. For role bindings made under Kubespray, set {' and '.join(lines)}."
        )
