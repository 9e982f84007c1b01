"""flannel and Calico."""

from __future__ import annotations

import json
from dataclasses import replace
from typing import Any

from .. import kinds
from ..core import ClusterSettings
from ..declaration import filled
from ..kinds import Kind, boolean, choice, integer, matching
from ..parser import Values
from . import facts
from .verdicts import IGNORED, Name, folded, honoured, ignored, into, refused, word

ENVIRONMENT = "calico_node_extra_envs"
# As Kubespray's names end.
BOUNDS = {"limit": "limits", "requests": "requests"}
quantity = matching("quantity", r"[0-9]+(\.[0-9]+)?([mkMGT]|[KMGT]i)?", "Give a quantity, such as 500m or 256Mi.")
level = choice("trace", "debug", "info", "warning", "error", "fatal")


def resources(prefix: str, setting: str) -> dict[str, Name]:
    def bound(*path: str) -> Name:
        name = into(setting, *path, kind=quantity)
        # Kubespray's way to say "none".
        return replace(name, effect=lambda value, values: {} if value == "0" else name.effect(value, values))

    return {f"{prefix}_{what}_{end}": bound(key, what) for what in ("cpu", "memory") for end, key in BOUNDS.items()}


def same_as(setting: str, kind: Kind[Any]) -> Name:
    """A second way to give the pods' addresses, which is taken if it agrees with the first."""

    def compare(value: Any, values: Values) -> Values:
        if value != (ours := getattr(filled(ClusterSettings, values), setting)):
            raise ValueError(f"Pods get their addresses by {setting}, which is {ours}. Give the value there.")
        return {}

    return honoured(kind, f"Has to equal `{setting}`.", compare)


def _interface(_: str, values: Values) -> Values:
    # Kubespray has its expression's backslashes doubled.
    pattern = values.get("flannel_interface_regexp", "").replace("\\\\", "\\")
    flags = {"iface": values.get("flannel_interface"), "iface-regex": pattern}
    path = "/spec/template/spec/containers/0/args"
    added = [{"op": "add", "path": f"{path}/-", "value": f"--{flag}={each}"} for flag, each in flags.items() if each]
    ours = [{"op": "test", "path": f"{path}/3", "value": "--iface=$(HOST_IP)"}, {"op": "remove", "path": f"{path}/3"}]
    return {"flannel_patches": [{"target": {"kind": "DaemonSet", "name": "kube-flannel-ds"}, "patch": [*ours, *added]}]}


def _felix(variable: str, kind: Kind[Any] = word) -> Name:
    def variables(value: Any, _: Values) -> Values:
        return {ENVIRONMENT: {variable: value if isinstance(value, str) else json.dumps(value)}}

    return honoured(kind, f"Becomes `{variable}` in `{ENVIRONMENT}`.", variables)


def _of_the_manifest(names: dict[str, Name]) -> dict[str, Name]:
    def guarded(name: str, each: Name) -> Name:
        def effect(value: Any, values: Values) -> Any:
            if values.get("kube_network_plugin") == "calico":
                return each.effect(value, values)
            if facts.normal(value).lower() != facts.normal(facts.default(name)).lower():
                raise ValueError("With the operator, use calico_tigera_installation or a FelixConfiguration.")
            return {}

        return replace(each, effect=effect)

    return {name: guarded(name, each) for name, each in names.items()}


def _other_backend(backend: str, values: Values) -> bool:
    return backend != ("bird" if values.get("calico_vxlan_mode") == "Never" else "vxlan")


NAMES = {
    "flannel_interface": honoured(word, "Takes the place of the interface of `ip`.", _interface),
    "flannel_interface_regexp": honoured(
        word,
        "Likewise, by a regular expression.",
        lambda pattern, values: {} if "flannel_interface" in values else _interface(pattern, values),
    ),
    **resources("flannel", "flannel_resources"),
    **ignored("flannel's network has the number 1.", "flannel_vxlan_vni"),
    "calico_mtu": into("calico_veth_mtu", kind=integer(0, 65535)),
    "nat_outgoing": into("calico_nat_outgoing", kind=boolean),
    "calico_pool_cidr": same_as("kube_pods_subnet", kinds.cidr),
    "calico_pool_cidr_ipv6": same_as("kube_pods_subnet_ipv6", kinds.cidr6),
    **_of_the_manifest(
        {
            "calico_vxlan_port": _felix("FELIX_VXLANPORT", kinds.port),
            "calico_vxlan_vni": _felix("FELIX_VXLANVNI", integer(0, 2**24 - 1)),
            "calico_endpoint_to_host_action": _felix(
                "FELIX_DEFAULTENDPOINTTOHOSTACTION", choice("drop", "return", "accept")
            ),
            "calico_iptables_backend": _felix("FELIX_IPTABLESBACKEND", choice("auto", "legacy", "nft")),
            "calico_nftable_mode": _felix("FELIX_NFTABLESMODE", choice("enabled", "disabled", "auto")),
            "calico_felix_chaininsertmode": _felix("FELIX_CHAININSERTMODE", choice("insert", "append")),
            "calico_felix_floating_ips": _felix("FELIX_FLOATINGIPS", choice("enabled", "disabled")),
            "calico_felix_mtu_iface_pattern": _felix("FELIX_MTUIFACEPATTERN"),
            "calico_feature_detect_override": _felix("FELIX_FEATUREDETECTOVERRIDE"),
            "calico_healthhost": _felix("FELIX_HEALTHHOST"),
            "calico_usage_reporting": _felix("FELIX_USAGEREPORTINGENABLED", boolean),
            "calico_loglevel": _felix("FELIX_LOGSEVERITYSCREEN", level),
            "calico_felix_log_severity_screen": _felix("FELIX_LOGSEVERITYSCREEN", level),
            "calico_node_startup_loglevel": _felix("CALICO_STARTUP_LOGLEVEL", level),
            "calico_felix_prometheusmetricsport": _felix("FELIX_PROMETHEUSMETRICSPORT", kinds.port),
            **{
                f"calico_felix_{name}": _felix(f"FELIX_{name.upper()}", boolean)
                for name in (f"prometheus{which}metricsenabled" for which in ("", "go", "process"))
            },
            **resources("calico_node", "calico_resources"),
        }
    ),
    "calico_network_backend": Name(
        IGNORED, folded, "BIRD runs if `calico_vxlan_mode` is `Never`, and only then.", _other_backend
    ),
    **refused("Set `calico_ip_auto_method` to `can-reach=ADDRESS`.", "calico_use_default_route_src_ipaddr"),
    **ignored("`calico-tigera` can run it: list an APIServer in `kube_extra_manifests`.", "calico_apiserver_enabled"),
    **ignored("Calico keeps its data in Kubernetes.", "calico_datastore"),
    **refused(
        "Set `calico_vxlan_mode` to `Never`, and list a BGPConfiguration and BGPPeers in `kube_extra_manifests`.",
        "peer_with_router peer_with_calico_rr global_as_num calico_no_global_as_num calico_bgp_listen_port "
        "calico_advertise_*",
    ),
    **refused(
        "Calico gives out addresses from one pool, `default-ipv4-ippool`. List other IPPools, or an IPAMConfig, in "
        "`kube_extra_manifests`.",
        "calico_ipam_* calico_pool_name calico_cni_pool calico_cni_pool_ipv6",
    ),
    **refused(
        "Use `calico-tigera`, with `calicoNetwork.linuxDataplane` in `calico_tigera_installation`.",
        "calico_bpf_enabled",
    ),
    **refused(
        "Set it in `calicoNetwork` of `calico_tigera_installation`.",
        "calico_ip6_auto_method calico_pool_blocksize_ipv6 calico_vxlan_mode_ipv6 calico_ipip_mode_ipv6",
    ),
    **ignored("Pods' IPv6 traffic is masqueraded. See `calico_tigera_installation`.", "nat_outgoing_ipv6", (True,)),
    **ignored("`calico-tigera` runs Typha, with TLS.", "typha_*"),
    **ignored(
        "Use `calico_patches` or `calico_nodeselector`.",
        "calico_policy_controller_* calico_ds_nodeselector calico_node_*probe_timeout calico_allow_ip_forwarding",
    ),
}
