"""Take away the interfaces, routes and rules of kube-proxy, the pod networks and NetworkPolicy, and no others."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from .. import commands, layout
from ..host.changes import Changes
from ..waiting import NotYet, wait_for
from . import ip_sets

LINKS = (
    "cni0",
    "flannel.1",
    "flannel-v6.1",
    "vxlan-v6.calico",
    "kube-ipvs0",
    "vxlan.calico",
    "cilium_host",
    "cilium_vxlan",
    *("cilium_geneve", "cilium_wg0", "flannel-wg", "flannel-wg-v6", "wireguard.cali"),
)
TABLES = (
    *("ip flannel-ipv4", "ip6 flannel-ipv6"),
    *(f"{family} {name}" for family in ("ip", "ip6") for name in ("keelson", "kube-proxy", "calico", "cni_hostport")),
)
CHAIN = re.compile(r"KUBE-|FLANNEL-|cali-|CILIUM_|CNI-(HOSTPORT|DN)-")
POLICY_CHAIN = re.compile(r"KUBE-(ROUTER|NWPLCY|POD-FW)-")
POLICY_SET = rb"(?:inet6:)?(?:KUBE-(?:SRC|DST)-\w+|kube-router-local-pods)"


def clear(ranges: Sequence[str]) -> None:
    """Most of these are not there, which is no error."""
    for link in LINKS:
        commands.attempt(["ip", "link", "delete", link])
    for routes in ranges:
        commands.run(["ip", "-6" if ":" in routes else "-4", "route", "flush", "root", routes])
    for table in TABLES if commands.exists("nft") else ():
        commands.attempt(["nft", "delete", "table", *table.split()])
    _remove_chains(CHAIN)
    if os.path.isdir(layout.POLICY_MARK):
        ip_sets.destroy(POLICY_SET)


def clear_policies(order: dict[str, Any], changes: Changes) -> None:
    """The enforcer leaves its rules behind, so that they hold while it restarts."""

    def has_ended() -> None:
        for name in Path("/proc").glob("[0-9]*/comm"):
            with suppress(OSError):
                if name.read_bytes() == b"kube-router\n":
                    raise NotYet(f"kube-router runs as process {name.parent.name}")

    if changes.make("remove the rules of NetworkPolicy"):
        wait_for("the enforcer of NetworkPolicy to end", has_ended, order["timeout"])
        _remove_chains(POLICY_CHAIN)
        ip_sets.destroy(POLICY_SET)
        os.rmdir(layout.POLICY_MARK)


def _remove_chains(ours: re.Pattern[str]) -> None:
    for family, names in (("iptables", "ip_tables_names"), ("ip6tables", "ip6_tables_names")):
        legacy = Path("/proc/net", names)
        # Asking the legacy backend would load its modules.
        variants = [family, f"{family}-nft", *([f"{family}-legacy"] if legacy.exists() and legacy.read_text() else [])]
        for program in (each for each in variants if commands.exists(f"{each}-save")):
            if script := removal(commands.attempt([f"{program}-save"]).stdout, ours):
                commands.run([f"{program}-restore", "--noflush", "--wait"], stdin=script)


def removal(saved: str, ours: re.Pattern[str] = CHAIN) -> str:
    """For iptables-restore: our chains, and the rules of other chains that lead into them."""
    script = []
    for table in re.findall(r"^\*.*?^COMMIT$", saved, re.MULTILINE | re.DOTALL):
        title, *lines = table.splitlines()
        chains = [line[1:].split()[0] for line in lines if line.startswith(":") and ours.match(line, 1)]
        entries = [
            f"-D{line[2:]}"
            for line in lines
            if line.startswith("-A ") and not ours.match(line, 3) and _leads_to(ours, line)
        ]
        if chains:
            # Naming a chain empties it.
            script += [title, *(f":{each} - [0:0]" for each in chains), *entries, *(f"-X {each}" for each in chains)]
            script.append("COMMIT")
    return "".join(f"{line}\n" for line in script)


def _leads_to(ours: re.Pattern[str], rule: str) -> bool:
    """Calico also puts rules that lead nowhere into other chains, and begins their comments with cali:."""
    is_calicos = '--comment "cali:' in rule and ours.match("cali-")
    return bool(is_calicos or re.search(rf" -[jg] ({ours.pattern})\S*$", rule))
