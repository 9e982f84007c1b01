"""Packages, accounts and the kernel."""

from __future__ import annotations

from ...module_utils.host.part import Part, Service
from ..spec import Cluster, Host
from . import formats
from .control_plane import COMPONENTS, READERS
from .node import BALANCER

SYSCTLS = "/etc/sysctl.d/90-keelson.conf"
MODULES = "/etc/modules-load.d/keelson.conf"
NODE_SYSCTLS = {"net.ipv4.ip_forward": "1", "net.bridge.bridge-nf-call-iptables": "1"}
IPVS_MODULES = ("ip_vs", "ip_vs_rr", "ip_vs_wrr", "ip_vs_sh")


def parts(cluster: Cluster, host: Host) -> list[Part]:
    settings = host.settings
    packages, modules, users, sysctls = [*settings.host_packages], [], [], dict(settings.host_sysctls)
    commands = [formats.command("/lib/systemd/systemd-sysctl", SYSCTLS)]
    if host.is_server:
        packages.append("python3-cryptography")
    if host.is_etcd:
        users.append("etcd")
    if host.is_control_plane:
        users += COMPONENTS
        packages.append("bash-completion")
    if host.is_node:
        users.append(BALANCER)
        packages += ["haproxy", "iptables", "nftables"]
        modules += ["overlay", "br_netfilter", "nf_conntrack"]
        modules += IPVS_MODULES if settings.kube_proxy_mode == "ipvs" else ()
        sysctls = {**NODE_SYSCTLS, **sysctls}
        if settings.host_swap == "disable":
            commands.append("swapoff --all")
        if not host.seen.default_address:
            # kube-proxy only sees packets for which there is a route.
            route = (settings.kube_service_addresses, "dev", host.interface, "src", host.address)
            commands.append(formats.command("ip", "route", "replace", *route))
    modules += settings.host_kernel_modules
    service = Service("keelson-host.service", formats.watching("keelson-host", SYSCTLS), gentle=True)
    order = {"After": "network-online.target systemd-modules-load.service swap.target", "Before": "kubelet.service"}
    return [
        Part(
            "host",
            packages=sorted(set(packages)),
            kernel_modules=modules,
            sysctls=sysctls,
            users=users,
            groups=[READERS] if host.is_control_plane else [],
            files=[
                formats.file(MODULES, formats.NOTICE + "".join(f"{name}\n" for name in modules)),
                formats.file(SYSCTLS, formats.NOTICE + "".join(f"{k} = {v}\n" for k, v in sorted(sysctls.items()))),
                formats.service_file(
                    service, "Kernel settings for Kubernetes", {"Type": "oneshot", "ExecStart": commands}, order
                ),
            ],
            service=service,
        )
    ]
