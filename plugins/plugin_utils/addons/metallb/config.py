"""`metallb_config`, in Kubespray's shape, and the objects that MetalLB reads it from."""

from __future__ import annotations

import ipaddress
from typing import Any

from ...settings import kinds
from ...settings.kinds import record
from ..entries import Entry, name
from ..overrides import pod_patch

NAMESPACE = "metallb-system"
WORKLOADS = {"controller": "Deployment", "speaker": "DaemonSet"}
TOLERATIONS = "/spec/template/spec/tolerations/-"
Span = tuple[ipaddress.IPv4Address, ipaddress.IPv4Address]


def span(addresses: str) -> Span:
    """The first and the last address."""
    if "/" in addresses:
        network = ipaddress.IPv4Network(addresses, strict=False)
        return network[0], network[-1]
    first, _, last = addresses.partition("-")
    return ipaddress.IPv4Address(first), ipaddress.IPv4Address(last or first)


_asn = kinds.integer(1, 2**32 - 1)
_names = kinds.list_of(name)
_timing: dict[str, kinds.Kind[Any]] = {"peer_port": kinds.port, "hold_time": kinds.duration}
_pool = record(
    "pool",
    {"ip_range": kinds.list_of(kinds.address_range), "auto_assign": kinds.boolean, "avoid_buggy_ips": kinds.boolean},
    "ip_range",
)
_peer = record(
    "peer",
    {
        **dict.fromkeys(("peer_address", "source_address", "router_id"), kinds.address),
        **dict.fromkeys(("peer_asn", "my_asn"), _asn),
        **_timing,
        "address_pool": _names,
        "password": kinds.text,
        "multihop": kinds.boolean,
        "communities": kinds.list_of(kinds.text),
        "aggregation_length": kinds.integer(1, 32),
        "localpref": kinds.integer(0, 2**32 - 1),
    },
    *("peer_address", "peer_asn", "my_asn", "address_pool"),
)
_layer3 = record(
    "layer3",
    {
        "defaults": record("defaults", _timing),
        "communities": kinds.mapping_of(kinds.text, kinds.text),
        "metallb_peers": kinds.mapping_of(name, _peer),
    },
)
_placement = record("placement", {"nodeselector": kinds.labels, "tolerations": kinds.list_of(kinds.mapping)})
kind = record(
    "MetalLB configuration",
    {
        "address_pools": kinds.mapping_of(name, _pool),
        "layer2": _names,
        "layer3": _layer3,
        **dict.fromkeys(WORKLOADS, _placement),
    },
)


def peers(config: Entry) -> dict[str, Entry]:
    layer3 = config.get("layer3", {})
    return {key: layer3.get("defaults", {}) | peer for key, peer in layer3.get("metallb_peers", {}).items()}


def communities(config: Entry, peer: Entry) -> list[str]:
    known = {"no-advertise": "65535:65282", **config["layer3"].get("communities", {})}
    return [known.get(each, each) for each in peer.get("communities", [])]


def placements(config: Entry) -> list[Entry]:
    """Patches. Both workloads have tolerations by now, and these join them."""
    found = []
    for workload, of_kind in WORKLOADS.items():
        given = config.get(workload, {})
        if given.get("nodeselector"):
            found.append(pod_patch(of_kind, workload, {"nodeSelector": given["nodeselector"]}))
        if given.get("tolerations"):
            added = [{"op": "add", "path": TOLERATIONS, "value": each} for each in given["tolerations"]]
            found.append({"target": {"kind": of_kind, "name": workload}, "patch": added})
    return found


def objects(config: Entry) -> list[Entry]:
    found = [
        _object(
            "IPAddressPool",
            key,
            addresses=pool["ip_range"],
            autoAssign=pool.get("auto_assign"),
            avoidBuggyIPs=pool.get("avoid_buggy_ips"),
        )
        for key, pool in config["address_pools"].items()
    ]
    if config["layer2"]:
        found.append(_object("L2Advertisement", "layer2", ipAddressPools=config["layer2"]))
    for key, peer in peers(config).items():
        secret = {"name": f"bgp-{key}", "namespace": NAMESPACE} if "password" in peer else None
        if secret:
            fields = {"type": "kubernetes.io/basic-auth", "stringData": {"password": peer["password"]}}
            found.append({"apiVersion": "v1", "kind": "Secret", "metadata": secret, **fields})
        found += [
            _object(
                "BGPPeer",
                key,
                peerAddress=peer["peer_address"],
                peerASN=peer["peer_asn"],
                myASN=peer["my_asn"],
                peerPort=peer.get("peer_port"),
                holdTime=f"{peer['hold_time']}s" if "hold_time" in peer else None,
                sourceAddress=peer.get("source_address"),
                routerID=peer.get("router_id"),
                ebgpMultiHop=peer.get("multihop"),
                passwordSecret=secret,
            ),
            _object(
                "BGPAdvertisement",
                key,
                peers=[key],
                ipAddressPools=peer["address_pool"],
                communities=communities(config, peer) or None,
                aggregationLength=peer.get("aggregation_length"),
                localPref=peer.get("localpref"),
            ),
        ]
    return found


def _object(of_kind: str, named: str, **spec: Any) -> Entry:
    return {
        "apiVersion": "metallb.io/v1beta2" if of_kind == "BGPPeer" else "metallb.io/v1beta1",
        "kind": of_kind,
        "metadata": {"name": named, "namespace": NAMESPACE},
        "spec": {field: value for field, value in spec.items() if value is not None},
    }
