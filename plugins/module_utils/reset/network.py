"""Take away the interfaces, routes and rules of kube-proxy and the pod networks, and no others."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

from .. import commands

LINKS = (
    "cni0",
    "flannel.1",
    "flannel-v6.1",
    "vxlan-v6.calico",
    "kube-ipvs0",
    "vxlan.calico",
    "cilium_host",
    "cilium_vxlan",
)
TABLES = (
    *("ip flannel-ipv4", "ip6 flannel-ipv6"),
    *(f"{family} {name}" for family in ("ip", "ip6") for name in ("keelson", "kube-proxy", "calico", "cni_hostport")),
)
CHAIN = re.compile(r"KUBE-|FLANNEL-|cali-|CILIUM_|CNI-(HOSTPORT|DN)-")


def clear(ranges: Sequence[str]) -> None:
    """Most of these are not there, which is no error."""
    for link in LINKS:
        commands.attempt(["ip", "link", "delete", link])
    for routes in ranges:
        commands.run(["ip", "-6" if ":" in routes else "-4", "route", "flush", "root", routes])
    for table in TABLES if commands.exists("nft") else ():
        commands.attempt(["nft", "delete", "table", *table.split()])
    for family, names in (("iptables", "ip_tables_names"), ("ip6tables", "ip6_tables_names")):
        legacy = Path("/proc/net", names)
        # Asking the legacy backend would load its modules.
        variants = [family, f"{family}-nft", *([f"{family}-legacy"] if legacy.exists() and legacy.read_text() else [])]
        for program in (each for each in variants if commands.exists(f"{each}-save")):
            if script := removal(commands.attempt([f"{program}-save"]).stdout):
                commands.run([f"{program}-restore", "--noflush", "--wait"], stdin=script)


def removal(saved: str) -> str:
    """For iptables-restore: our chains, and the rules of other chains that lead into them."""
    script = []
    for table in re.findall(r"^\*.*?^COMMIT$", saved, re.MULTILINE | re.DOTALL):
        title, *lines = table.splitlines()
        chains = [line[1:].split()[0] for line in lines if line.startswith(":") and CHAIN.match(line, 1)]
        entries = [
            f"-D{line[2:]}"
            for line in lines
            if line.startswith("-A ") and not CHAIN.match(line, 3) and _leads_to_us(line)
        ]
        if chains:
            # Naming a chain empties it.
            script += [title, *(f":{each} - [0:0]" for each in chains), *entries, *(f"-X {each}" for each in chains)]
            script.append("COMMIT")
    return "".join(f"{line}\n" for line in script)


def _leads_to_us(rule: str) -> bool:
    return bool(re.search(rf' -[jg] ({CHAIN.pattern})\S*$|--comment "cali:', rule))
