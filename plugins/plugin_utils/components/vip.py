"""The API's virtual address, which keepalived holds on one control-plane host whose API server is ready."""

from __future__ import annotations

import shlex
from ipaddress import ip_address, ip_interface

from ...module_utils import layout
from ...module_utils.host.part import VIRTUAL_ADDRESS, Part, Service
from ..cluster.spec import Cluster, Host
from ..problems import Problems
from . import formats

NAME = "keelson-vip"
CONFIG = f"{layout.CONFIG}/vip.conf"
# SELinux lets keepalived run the scripts of this directory.
CHECK = "/usr/libexec/keepalived/keelson-ready"
# All have one priority and none pre-empts, so the address moves only when its holder fails. An API server that stops
# says so four seconds ahead, which is time for two checks.
KEEPALIVED = """\
global_defs {{
    enable_script_security
    script_user root
    vrrp_version 3
}}

vrrp_script ready {{
    script {check}
    interval 1
    timeout 4
    rise 2
    fall 2
    init_fail
}}

vrrp_instance api {{
    state BACKUP
    nopreempt
    interface {interface}
    virtual_router_id {router}
    advert_int 1
{peers}    virtual_ipaddress {{
        {address}/32 dev {holder}
    }}
    track_script {{
        ready
    }}
}}
"""


def parts(cluster: Cluster, host: Host) -> list[Part]:
    address = host.settings.kube_vip_address
    if not (address and host.is_control_plane):
        return [Part("vip")] if host.part("vip").digest else []
    # Unicast, as many networks drop multicast.
    others = "".join(f"        {peer.address}\n" for peer in cluster.control_plane if peer.name != host.name)
    config = KEEPALIVED.format(
        check=CHECK,
        interface=host.interface,
        router=host.settings.kube_vip_router_id or int(address.rpartition(".")[2]) or 1,
        peers=f"    unicast_src_ip {host.address}\n    unicast_peer {{\n{others}    }}\n" if others else "",
        address=address,
        holder=_interface(host, address),
    )
    # The server is this host's own, and may have a certificate whose issuer curl cannot trust alone.
    login = ("--insecure", "--cert", f"{layout.SUPER_ADMIN}.crt", "--key", f"{layout.SUPER_ADMIN}.key")
    ask = ("curl", "--silent", "--fail", "--noproxy", "*", "--max-time", "3", *login, f"{cluster.local_api_url}/readyz")
    service = Service(f"{NAME}.service", formats.watching(NAME, CONFIG), gentle=True)
    pids = (f"--{flag}=/run/{NAME}-{flag}" for flag in ("pid", "vrrp_pid"))
    before, after = [], [formats.command("-ip", "address", "flush", "to", f"{address}/32")]
    if "ufw" in host.seen.beside and host.settings.host_firewall == "open":
        # ufw knows VRRP only from 0.36.2.
        rule = ("INPUT", "--protocol", "112", "--destination", host.address, "--jump", "ACCEPT")
        before.append(formats.command("iptables", "--wait", "--insert", *rule))
        after.append(formats.command("-iptables", "--wait", "--delete", *rule))
    body: formats.Section = {
        "ExecStartPre": before,
        "ExecStart": formats.command("/usr/sbin/keepalived", "--dont-fork", "--vrrp", f"--use-file={CONFIG}", *pids),
        "ExecReload": ["/bin/sh -c 'kill -HUP $MAINPID'", formats.noting(service)],
        "ExecStopPost": after,
        "KillMode": "mixed",
    }
    files = [
        formats.file(CONFIG, formats.NOTICE + config),
        formats.file(CHECK, f"#!/bin/sh\n{formats.NOTICE}exec {shlex.join(ask)} >/dev/null\n", 0o755),
        formats.service_file(service, "Virtual address of the Kubernetes API", body),
    ]
    facts = {VIRTUAL_ADDRESS: f"{address}/32"}
    return [Part("vip", packages=["curl", "keepalived"], files=files, service=service, facts=facts)]


def check(cluster: Cluster, problems: Problems) -> None:
    if not (address := cluster.settings.kube_vip_address):
        return
    for host in cluster.hosts:
        own = [each for each in (host.seen.addresses if host.observation else ()) if each.startswith(f"{address}/")]
        if address == host.address or (own and not host.part("vip").digest):
            problems.refuse(
                f"kube_vip_address is {address}, which it has already. Give a free address.",
                host.name,
                setting="kube_vip_address",
            )
        elif host.is_control_plane and host.observation and _interface(host, address) not in host.seen.mtus:
            problems.refuse(
                f"kube_vip_address is {address}, but none of {', '.join(host.seen.mtus)} is in its network or is the "
                "kube_vip_interface. Give an address of the control plane's network, or name one of those.",
                host.name,
                setting="kube_vip_address",
            )


def _interface(host: Host, address: str) -> str:
    near = (on for each, on in host.seen.addresses.items() if ip_address(address) in ip_interface(each).network)
    return host.settings.kube_vip_interface or next(near, "")
