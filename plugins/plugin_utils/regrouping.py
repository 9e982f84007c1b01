"""What Kubespray works out from an inventory's groups as it starts, and so its inventories leave unsaid."""

from __future__ import annotations

import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from .deciding.hosts import CONTROL_PLANE, ETCD, WORKERS
from .problems import Problems

LEGACY = {"kube-master": CONTROL_PLANE, "kube-node": WORKERS}
ALL_NODES, BASTION, SSH_OPTIONS = "k8s_cluster", "bastion", "ansible_ssh_common_args"
IGNORED = {
    **dict.fromkeys(("calico_rr", "calico-rr"), "no route reflector is set up"),
    **dict.fromkeys(("broken_etcd", "broken_kube_control_plane"), "a run sees for itself which hosts are broken"),
}


def additions(
    groups: Mapping[str, Sequence[str]], hostvars: Mapping[str, Any], homes: Sequence[Path], problems: Problems
) -> list[dict[str, Any]]:
    """Arguments of add_host. `homes` are the directories that may hold group_vars."""
    members = {name: set(groups.get(name, ())) for name in (CONTROL_PLANE, WORKERS, ALL_NODES, ETCD)}
    wanted = {name: set(hosts) for name, hosts in members.items()}
    for old, new in LEGACY.items():
        if groups.get(old):
            problems.warn(f"The group {old} has an outdated name, and is taken as {new}. Rename it.")
            wanted[new].update(groups[old])
    for name in (name for name in IGNORED if groups.get(name)):
        problems.warn(f"The group {name} is ignored: {IGNORED[name]}.")
    if any(each.stem == ALL_NODES for home in homes for each in home.glob(f"group_vars/{ALL_NODES}*")):
        wanted[ALL_NODES] |= wanted[CONTROL_PLANE] | wanted[WORKERS]
    jump = _jump(hostvars[BASTION]) if BASTION in groups["all"] else ""
    found = []
    for host in sorted(set().union(*wanted.values())):
        joins = [name for name in wanted if host in wanted[name] and host not in members[name]]
        way = {"jump": jump} if jump and host != BASTION and SSH_OPTIONS not in hostvars[host] else {}
        if joins or way:
            found.append({"name": host, "groups": joins, **way})
    return found


def _jump(bastion: Mapping[str, Any]) -> str:
    """Not ProxyJump, which would leave out the bastion's own key and options."""
    flags = {"-p": "ansible_port", "-l": "ansible_user", "-i": "ansible_ssh_private_key_file"}
    words = [word for flag, name in flags.items() if bastion.get(name) for word in (flag, str(bastion[name]))]
    words += [*shlex.split(str(bastion.get(SSH_OPTIONS, ""))), str(bastion.get("ansible_host", BASTION))]
    return shlex.join(["-o", "ProxyCommand=ssh -W '[%h]:%p' " + shlex.join(words).replace("%", "%%")])
