"""Packages, accounts and the kernel."""

from __future__ import annotations

from ...module_utils.host import kernel
from ...module_utils.host.part import File, Part, Service
from ...module_utils.proxy import PATH as PROXY
from ..addons.calico.addon import CalicoSettings
from ..addons.cilium.addon import CiliumSettings
from ..addons.flannel.addon import FlannelSettings
from ..cluster.spec import Cluster, Host
from . import firewall, formats, proxy
from .control_plane import COMPONENTS, READERS
from .node import BALANCER

SYSCTLS = kernel.SYSCTL_FILE
MODULES = "/etc/modules-load.d/keelson.conf"
NODE_SYSCTLS = {"net.ipv4.ip_forward": "1", "net.bridge.bridge-nf-call-iptables": "1"}
DUAL_STACK_SYSCTLS = {"net.ipv6.conf.all.forwarding": "1", "net.bridge.bridge-nf-call-ip6tables": "1"}
UNMANAGED = "/etc/NetworkManager/conf.d/90-keelson.conf"
POD_INTERFACES = ("cni0", "veth*", "flannel*", "cali*", "tunl*", "vxlan*.calico", "cilium*", "lxc*", "kube-ipvs0")
IPVS_MODULES = ("ip_vs", "ip_vs_rr", "ip_vs_wrr", "ip_vs_sh")
# Other names of the same switch, under which another file could turn it off.
SYNONYMS = {"net.ipv4.ip_forward": "net.ipv4.conf.all.forwarding"}
# containerd takes an instance for each container, and all that runs as root in pods shares root's allowance.
INOTIFY_PER_POD = {"fs.inotify.max_user_instances": 64, "fs.inotify.max_user_watches": 4096}
# A node with fewer gets as much, since one pod may watch many files.
USUAL_PODS = 110
RAISE = 'if [ -w "$1" ] && [ "$(cat "$1")" -lt "$2" ]; then echo "$2" >"$1"; fi'
FLANNEL_LINK = "/etc/systemd/network/10-keelson-flannel.link"
FLANNEL_DEVICES = ("flannel.*", "flannel-v6.*")


def parts(cluster: Cluster, host: Host) -> list[Part]:
    settings = host.settings
    packages, modules, users = [*settings.host_packages], [], []
    sysctls, minimums = _sysctls(host), _minimums(host)
    commands = [formats.command("/lib/systemd/systemd-sysctl", SYSCTLS)]
    for key, least in minimums.items():
        path = f"{kernel.PARAMETERS}/{key.replace('.', '/')}"
        commands.append(formats.command("/bin/sh", "-c", RAISE, "sh", path, str(least)))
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
        # Without it Calico would go on, unencrypted.
        modules += ["wireguard"] if _uses_wireguard(cluster) else ()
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
        if settings.kube_network_plugin == "flannel":
            files.append(_flannel_link(cluster))
            watched.append(FLANNEL_LINK)
            # For the devices that are there already.
            matches = (f"--sysname-match={name}" for name in FLANNEL_DEVICES)
            commands.append(formats.command("-udevadm", "control", "--reload"))
            commands.append(formats.command("-udevadm", "trigger", "--action=add", "--subsystem-match=net", *matches))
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
                formats.file(SYSCTLS, formats.NOTICE + "".join(f"{k} = {v}\n" for k, v in sysctl_lines(host).items())),
                formats.service_file(
                    service, "Kernel settings for Kubernetes", {"Type": "oneshot", "ExecStart": commands}, order
                ),
                *files,
            ],
            service=service,
            facts={kernel.MINIMUMS: minimums} if minimums else {},
        ),
        *firewall.parts(cluster, host),
    ]


def _sysctls(host: Host) -> dict[str, str]:
    of_node = {**NODE_SYSCTLS, **(_dual_stack(host) if host.settings.ipv6_stack else {})} if host.is_node else {}
    return of_node | host.settings.host_sysctls


def sysctl_lines(host: Host) -> dict[str, str]:
    sysctls = _sysctls(host)
    return dict(sorted(({SYNONYMS[key]: sysctls[key] for key in SYNONYMS if key in sysctls} | sysctls).items()))


def _minimums(host: Host) -> dict[str, int]:
    settings = host.settings
    given = settings.kubelet_config_extra_args.get("maxPods")
    pods = max(given if isinstance(given, int) else settings.kubelet_max_pods, USUAL_PODS)
    keys = [key for key in INOTIFY_PER_POD if host.is_node and key not in settings.host_sysctls]
    return {key: min(INOTIFY_PER_POD[key] * pods, 2**31 - 1) for key in keys}


def _uses_wireguard(cluster: Cluster) -> bool:
    network = cluster.settings.kube_network_plugin
    if network == "flannel":
        return cluster.settings_of(FlannelSettings).flannel_backend_type == "wireguard"
    if network == "cilium":
        return cluster.settings_of(CiliumSettings).encryption == "wireguard"
    return network == "calico" and cluster.settings_of(CalicoSettings).calico_wireguard_enabled


def _flannel_link(cluster: Cluster) -> File:
    """Some cards, and NAT, spoil the checksums of VXLAN that are left to them. flannel publishes the device's MAC."""
    offload = "yes" if cluster.settings_of(FlannelSettings).flannel_checksum_offload else "no"
    link = f"[Link]\nMACAddressPolicy=none\nTransmitChecksumOffload={offload}\n"
    return formats.file(FLANNEL_LINK, f"{formats.NOTICE}[Match]\nOriginalName={' '.join(FLANNEL_DEVICES)}\n\n{link}")


def _dual_stack(host: Host) -> dict[str, str]:
    """A host that forwards drops the routes that routers have advertised, unless it is told otherwise first."""
    own = [name for name in host.seen.advertised_to if name == host.interface6]
    return {**{f"net.ipv6.conf.{name.replace('.', '/')}.accept_ra": "2" for name in own}, **DUAL_STACK_SYSCTLS}
