"""The lab's inventory. It differs from a production one only by documented settings."""

import shlex
from collections.abc import Sequence
from typing import Any

import yaml

from lab import golang, images, ssh
from lab.layout import INVENTORY, MIRROR_URL, REGISTRY_URL, USER, Topology, address
from lab.releases import Release

SETTINGS = "group_vars/all/lab.yml"


def write(topology: Topology, releases: Sequence[Release], full: bool) -> None:
    (INVENTORY / "group_vars/all").mkdir(parents=True)
    _save("hosts.yml", hosts(topology))
    _save(SETTINGS, settings(releases, full))


def hosts(topology: Topology) -> dict[str, Any]:
    groups = {
        group: {"hosts": {host: {"ansible_host": address(host)} for host in members}}
        for group, members in topology.groups().items()
    }
    login = {"ansible_user": USER, "ansible_ssh_common_args": shlex.join(ssh.OPTIONS)}
    return {"all": {"vars": login, "children": groups}}


def settings(releases: Sequence[Release], full: bool) -> dict[str, Any]:
    built_with_go = {"metrics_server_version": golang.METRICS_SERVER.version, "crictl_enabled": True}
    return {
        "ansible_python_interpreter": "/usr/bin/python3",
        "kube_cluster_name": "lab",
        "kube_network_plugin": "bridge",
        **{release.setting: release.version for release in reversed(releases)},
        "coredns_version": images.coredns_version(full),
        "metrics_server_enabled": full,
        **(built_with_go if full else {}),
        # Swap, OOM scores and the size of the conntrack table belong to the machine.
        "host_swap": "keep",
        "containerd_extra_config": {"plugins": {"io.containerd.cri.v1.runtime": {"restrict_oom_score_adj": True}}},
        "kube_proxy_config_extra_args": {"conntrack": {"maxPerCore": 0}},
        "download_mirror": MIRROR_URL,
        "registry_mirror": REGISTRY_URL,
        "download_checksums": _checksums(releases),
    }


def add_checksums(releases: Sequence[Release]) -> None:
    content = yaml.safe_load((INVENTORY / SETTINGS).read_text())
    content["download_checksums"].update(_checksums(releases))
    _save(SETTINGS, content)


def _checksums(releases: Sequence[Release]) -> dict[str, str]:
    return {file.url: file.sha256() for release in releases for file in release.downloads}


def _save(name: str, content: dict[str, Any]) -> None:
    (INVENTORY / name).write_text(yaml.safe_dump(content, sort_keys=False, width=200))
