"""Which changes of version a cluster can take, judged by what its hosts run."""

from __future__ import annotations

from collections.abc import Collection
from pathlib import PurePosixPath

from .. import catalogue
from ..catalogue import minor, minors_between, numbers
from ..cluster.spec import Cluster, Host
from ..cluster.versions import RELEASE, setting_of
from ..components.control_plane import APISERVER
from ..problems import Problems
from .servers import refuse_demoted

# The components that hold the cluster's data, and the part that does.
STATEFUL = {"kubernetes": APISERVER, "etcd": "etcd"}
SERVER_ROLES = ("pki", "etcd", "control_plane")
KUBELET_LAG = 3


def installed(host: Host, part: str) -> dict[str, str]:
    """By component, the version with which the part was last found healthy."""
    folders = (PurePosixPath(path).parent for path in host.part(part).binaries)
    return {folder.parent.name: folder.name for folder in folders}


def running(cluster: Cluster, component: str) -> dict[str, str]:
    """By host. The record will not do: it names the target before the first restart."""
    found = {h.name: installed(h, STATEFUL[component]).get(component) for h in cluster.hosts if cluster.is_current(h)}
    return {name: version for name, version in found.items() if version}


def check(cluster: Cluster, roles: Collection[str], problems: Problems) -> None:
    if not cluster.stored:
        return
    recorded, before = cluster.stored.versions, len(problems.errors)
    for component, target in cluster.versions.items():
        if component != RELEASE and numbers(target) < numbers(recorded.get(component, target)):
            _lowered(cluster, component, recorded[component], problems)
    for component in STATEFUL:
        _step(cluster, component, problems)
    if len(problems.errors) > before:
        return
    _kubelets(cluster, problems)
    if minors_between(recorded["containerd"], cluster.versions["containerd"]) > 1:
        problems.warn(
            f"containerd goes from {recorded['containerd']} to {cluster.versions['containerd']}. "
            "Its makers test upgrades one minor at a time."
        )
    if set(roles) - {"host", "containerd"}:
        _servers_take_part(cluster, roles, problems)


def _lowered(cluster: Cluster, component: str, recorded: str, problems: Problems) -> None:
    target = cluster.versions[component]
    said = f"{setting_of(component)} is {target}, but the cluster has {recorded}"
    if component in STATEFUL and _never_ran(cluster, component):
        return
    if component in STATEFUL and minor(target) != minor(recorded):
        problems.refuse(
            f"{said}, and cannot go down a minor version. Set it to {recorded}, "
            "or restore the backup from before the upgrade with etcd_restore.",
            setting=setting_of(component),
        )
    elif not cluster.settings.kube_allow_downgrade:
        problems.refuse(
            f"{said}. Your copy of the inventory may be out of date: update it or, to go back on purpose, "
            "add -e kube_allow_downgrade=true.",
            setting=setting_of(component),
        )


def _never_ran(cluster: Cluster, component: str) -> bool:
    """An upgrade whose first server was rolled back can be given up."""
    servers = [host for host in cluster.hosts if host.is_server]
    # A host that died in its restart has the new unit under the old record.
    untouched = all(host.observation and not host.part(STATEFUL[component]).drift for host in servers)
    return untouched and set(running(cluster, component).values()) == {cluster.versions[component]}


def _step(cluster: Cluster, component: str, problems: Problems) -> None:
    target, setting = cluster.versions[component], setting_of(component)
    for host, version in running(cluster, component).items():
        first = catalogue.ETCD_UPGRADES_FROM.get(minor(target), version) if component == "etcd" else version
        if minors_between(version, target) > 1:
            major, number = numbers(version)[:2]
            problems.refuse(
                f"{setting} is {target}, but it runs {version}, and an upgrade cannot skip a minor version. "
                f"Go to a patch of {major}.{number + 1} first.",
                host,
                setting=setting,
            )
        elif minors_between(version, target) == 1 and numbers(version) < numbers(first):
            problems.refuse(
                f"{setting} is {target}, but it runs {version}, and etcd {minor(target)} upgrades only from {first} "
                f"or a later patch. Go to that first.",
                host,
                setting=setting,
            )


def _kubelets(cluster: Cluster, problems: Problems) -> None:
    """The API servers move first, so it does not help that this run would reach the kubelet later."""
    target = cluster.versions["kubernetes"]
    if all(minor(version) == minor(target) for version in running(cluster, "kubernetes").values()):
        return
    for name, node in (cluster.live_nodes or {}).items():
        if (version := node.get("version")) and minors_between(version, target) > KUBELET_LAG:
            problems.refuse(
                f"kube_version is {target}, but its kubelet is {version}, and may be at most {KUBELET_LAG} minor "
                "versions behind. Bring it up to the cluster's version first, or take it out with remove_node.",
                name,
                setting="kube_version",
            )


def _servers_take_part(cluster: Cluster, roles: Collection[str], problems: Problems) -> None:
    servers = [host for host in cluster.hosts if host.is_server]
    for component in STATEFUL:
        target = cluster.versions[component]
        behind = {version for version in running(cluster, component).values() if version != target}
        if not behind:
            continue
        change = f"{setting_of(component)} goes from {min(behind, key=numbers)} to {target}"
        if cluster.stored and cluster.stored.versions[component] != target:
            refuse_demoted(cluster, problems)
        if away := [host.name for host in servers if not host.observation]:
            problems.refuse(
                f"It does not answer, and {change}, which needs every etcd and control-plane host. "
                "Bring it back, or take it out with remove_node.",
                *away,
            )
        if all(minor(version) == minor(target) for version in behind):
            continue
        if cluster.stored and minor(cluster.stored.versions[component]) != minor(target) and not cluster.serving:
            problems.refuse(f"{change}, but no API server is ready. Mend that first, with the version as it was.")
        if not (set(SERVER_ROLES) <= set(roles) and all(host.in_reach for host in servers if host.observation)):
            problems.refuse(
                f"{change}, and a new minor version has to reach all servers before anything else. Put every etcd "
                f"and control-plane host inside the limit, and {', '.join(SERVER_ROLES)} among the tags."
            )
