"""Whether pods would get the cluster's network. containerd gives them that of the first file in its directory."""

from __future__ import annotations

from typing import Any

from ...module_utils.host.observation import CNI_DIRECTORY
from ..cluster.spec import Cluster, Host
from ..problems import Problems

# The file that each network writes. Those of `custom` and `none` are not known.
OWN = {
    "bridge": "10-keelson.conflist",
    "calico": "10-calico.conflist",
    "calico-tigera": "10-calico.conflist",
    "cilium": "05-cilium.conflist",
    "flannel": "10-flannel.conflist",
}


def check(cluster: Cluster, problems: Problems) -> None:
    network = cluster.settings.kube_network_plugin
    for host in cluster.nodes:
        if not (host.in_reach and _reads_the_usual_directory(host)):
            continue
        if found := _in_the_way(host, network):
            paths = ", ".join(f"{CNI_DIRECTORY}/{name}" for name in found)
            if network in OWN:
                problems.refuse(f"It has {paths}, which pods would get in place of {network}. Move it away.", host.name)
            else:
                problems.warn(
                    f"It has {paths}, which pods may get. Move it away unless it is your network's.", host.name
                )


def _reads_the_usual_directory(host: Host) -> bool:
    found: Any = host.settings.containerd_extra_config
    for key in ("plugins", "io.containerd.cri.v1.runtime", "cni", "conf_dir"):
        found = found.get(key) if isinstance(found, dict) else None
    return not found or str(found).rstrip("/") == CNI_DIRECTORY


def _in_the_way(host: Host, network: str) -> list[str]:
    files, own = host.seen.cni_files, OWN.get(network, "")
    others = sorted(files.keys() - {own})
    if not host.seen.enrolled:
        # Only bridge's file is there before the first pod. Until a DaemonSet has written its own, any other is first.
        return [name for name in others if name < own or network != "bridge"]
    # Multus hands each pod on to the cluster's network, and a service mesh may put a longer copy of that in front.
    copy = files[own].network if own in files else None
    return [
        name for name in others if name < own and "multus" not in files[name].plugin and files[name].network != copy
    ]
