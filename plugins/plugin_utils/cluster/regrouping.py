"""What Kubespray works out from an inventory's groups as it starts, and so its inventories leave unsaid."""

from __future__ import annotations

import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ..problems import Problems

# Not taken from hosts.py, whose imports would cost every playbook half a second here.
CONTROL_PLANE, WORKERS, ETCD = GROUPS = ("kube_control_plane", "kube_node", "etcd")
LEGACY = {"kube-master": CONTROL_PLANE, "kube-node": WORKERS}
ALL_NODES, BASTION, SSH_OPTIONS = "k8s_cluster", "bastion", "ansible_ssh_common_args"
LEGACY_NODES = "k8s-cluster"
KEY = "private_key_file"
IGNORED = {
    **dict.fromkeys(("calico_rr", "calico-rr"), "no route reflector is set up"),
    **dict.fromkeys(("broken_etcd", "broken_kube_control_plane"), "a run sees for itself which hosts are broken"),
}


def additions(
    groups: Mapping[str, Sequence[str]],
    hostvars: Mapping[str, Any],
    homes: Sequence[Path],
    problems: Problems,
    usual_key: str = "",
) -> list[dict[str, Any]]:
    """Arguments of add_host. `homes` are the directories that may hold group_vars; `usual_key` is --private-key."""
    members = {name: set(groups.get(name, ())) for name in (CONTROL_PLANE, WORKERS, ALL_NODES, ETCD)}
    wanted = {name: set(hosts) for name, hosts in members.items()}
    for old, new in LEGACY.items():
        if groups.get(old):
            problems.warn(f"The group {old} has an outdated name, and is taken as {new}. Rename it.")
            wanted[new].update(groups[old])
    for name in (name for name in IGNORED if groups.get(name)):
        problems.warn(f"The group {name} is ignored: {IGNORED[name]}.")
    with_files = {each.stem for home in homes for each in home.glob("group_vars/k8s?cluster*")}
    if LEGACY_NODES in {*groups, *with_files} and not groups.get(LEGACY_NODES):
        problems.warn(f"The group {LEGACY_NODES} has no hosts, so its variables count for none. Rename it {ALL_NODES}.")
    if ALL_NODES in {*groups, *with_files}:
        wanted[ALL_NODES] |= wanted[CONTROL_PLANE] | wanted[WORKERS]
    jumps = BASTION in groups["all"]
    if groups.get(BASTION) and not jumps:
        problems.warn(f"The group {BASTION} is ignored. To go through its host, name that host {BASTION}.")
    found = []
    for host in sorted(set().union(*wanted.values())):
        joins = [name for name in wanted if host in wanted[name] and host not in members[name]]
        is_behind = jumps and host != BASTION and SSH_OPTIONS not in hostvars[host]
        way = {"jump": _jump(hostvars[BASTION], _given(hostvars[host], KEY) or usual_key)} if is_behind else {}
        if joins or way:
            found.append({"name": host, "groups": joins, **way})
    return found


def _given(variables: Mapping[str, Any], name: str) -> str:
    return str(variables.get(f"ansible_ssh_{name}") or variables.get(f"ansible_{name}") or "")


def _jump(bastion: Mapping[str, Any], targets_key: str) -> str:
    """Not ProxyJump, which would leave out the bastion's own key and options."""
    flags = {"-p": _given(bastion, "port"), "-l": _given(bastion, "user"), "-i": _given(bastion, KEY) or targets_key}
    words = [word for flag, value in flags.items() if value for word in (flag, value)]
    words += [*shlex.split(str(bastion.get(SSH_OPTIONS, ""))), _given(bastion, "host") or BASTION]
    return shlex.join(["-o", "ProxyCommand=ssh -W '[%h]:%p' " + shlex.join(words).replace("%", "%%")])
