"""Packages, accounts and the kernel."""

from __future__ import annotations

from ...module_utils.host.part import Part, Service
from ...module_utils.proxy import PATH as PROXY
from ..cluster.spec import Cluster, Host
from . import firewall, formats, proxy
from .control_plane import COMPONENTS, READERS
from .node import BALANCER

SYSCTLS = "/etc/sysctl.d/90-keelson.conf"
MODULES = "/etc/modules-load.d/keelson.conf"
NODE_SYSCTLS = {"net.ipv4.ip_forward": "1", "net.bridge.bridge-nf-call-iptables": "1"}
DUAL_STACK_SYSCTLS = {"net.ipv6.conf.all.forwarding": "1", "net.bridge.bridge-nf-call-ip6tables": "1"}
UNMANAGED = "/etc/NetworkManager/conf.d/90-keelson.conf"
POD_INTERFACES = ("cni0", "veth*", "flannel*", "cali*", "tunl*", "vxlan*.calico", "cilium*", "lxc*", "kube-ipvs0")
IPVS_MODULES = ("ip_vs", "ip_vs_rr", "ip_vs_wrr", "ip_vs_sh")


def parts(cluster: Cluster, host: Host) -> list[Part]:
    settings = host.settings
    packages, modules, users, sysctls = [*settings.host_packages], [], [], dict(settings.host_sysctls)
    commands = [formats.command("/lib/systemd/systemd-sysctl", SYSCTLS)]
    files, watched = proxy.files(host, PROXY), [SYSCTLS]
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
        sysctls = {**NODE_SYSCTLS, **(_dual_stack(host) if settings.ipv6_stack else {}), **sysctls}
        if settings.host_swap == "disable":
            commands.append("swapoff --all")
        if not host.seen.default_address:
            # kube-proxy only sees packets for which there is a route.
            route = (settings.kube_service_addresses, "dev", host.interface, "src", host.address)
            commands.append(formats.command("ip", "route", "replace", *route))
        if host.address6 and not host.seen.has_default_route6:
            route6 = (settings.kube_service_addresses_ipv6, "dev", host.interface6)
            commands.append(formats.command("ip", "-6", "route", "replace", *route6))
        if "NetworkManager" in host.seen.beside:
            devices = ";".join(f"interface-name:{name}" for name in POD_INTERFACES)
            files.append(formats.file(UNMANAGED, f"{formats.NOTICE}[keyfile]\nunmanaged-devices+={devices}\n"))
            watched.append(UNMANAGED)
            commands.append("-nmcli general reload conf")
    modules += settings.host_kernel_modules
    service = Service("keelson-host.service", formats.watching("keelson-host", *watched), gentle=True)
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
                *files,
            ],
            service=service,
        ),
        *firewall.parts(cluster, host),
    ]


def _dual_stack(host: Host) -> dict[str, str]:
    """A host that forwards drops the routes that routers have advertised, unless it is told otherwise first."""
    own = [name for name in host.seen.advertised_to if name == host.interface6]
    return {**{f"net.ipv6.conf.{name.replace('.', '/')}.accept_ra": "2" for name in own}, **DUAL_STACK_SYSCTLS}
