"""The lab's inventory. It differs from a production one only by documented settings."""

import shlex
from collections.abc import Collection
from pathlib import Path
from typing import Any

import yaml

from lab import ssh
from lab.layout import INVENTORY, MIRROR_URL, REGISTRY_URL, USER, Topology, address

SETTINGS = "group_vars/all/lab.yml"


def write(topology: Topology, of_contents: dict[str, Any], withheld: Collection[str] = ()) -> None:
    (INVENTORY / "group_vars/all").mkdir(parents=True)
    _save("hosts.yml", hosts(topology))
    _save(SETTINGS, {name: value for name, value in {**_settings(), **of_contents}.items() if name not in withheld})


def hosts(topology: Topology) -> dict[str, Any]:
    groups = {
        group: {"hosts": {host: {"ansible_host": address(host)} for host in members}}
        for group, members in topology.groups().items()
    }
    login = {"ansible_user": USER, "ansible_ssh_common_args": shlex.join(ssh.OPTIONS)}
    return {"all": {"vars": login, "children": groups}}


def _settings() -> dict[str, Any]:
    has_cgroup_v2 = Path("/sys/fs/cgroup/cgroup.controllers").exists()
    return {
        "kube_cluster_name": "lab",
        # Swap, OOM scores, the size of the conntrack table and the version of cgroups belong to the machine.
        "host_swap": "keep",
        "containerd_extra_config": {"plugins": {"io.containerd.cri.v1.runtime": {"restrict_oom_score_adj": True}}},
        "kube_proxy_config_extra_args": {"conntrack": {"maxPerCore": 0}},
        **({} if has_cgroup_v2 else {"kubelet_config_extra_args": {"failCgroupV1": False}}),
        "download_mirror": MIRROR_URL,
        "registry_mirror": REGISTRY_URL,
    }


def add_checksums(digests: dict[str, str]) -> None:
    content = yaml.safe_load((INVENTORY / SETTINGS).read_text())
    content["download_checksums"].update(digests)
    _save(SETTINGS, content)


def _save(name: str, content: dict[str, Any]) -> None:
    (INVENTORY / name).write_text(yaml.safe_dump(content, sort_keys=False, width=200))
