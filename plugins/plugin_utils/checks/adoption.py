"""What an adoption asks of the other operations."""

from __future__ import annotations

from ...module_utils.record import SWAPPED, UNDOING
from ..catalogue import minor, minors_between
from ..cluster.spec import Cluster
from ..components import registries
from ..problems import Problems, listed

COMMAND = "ansible-playbook keelson.k8s.adopt -e confirm={name} -e adopt_step={step}"
PROXY_LAG = 3


def keep_way_back(cluster: Cluster, problems: Problems) -> None:
    if cluster.stored and cluster.stored.has_way_back:
        _stop(cluster, "this playbook would spoil the way back", problems)


def refuse_unfinished(cluster: Cluster, problems: Problems) -> None:
    if cluster.stored and cluster.stored.has_way_back and cluster.stored.adoption != SWAPPED:
        _stop(cluster, "some hosts may still run the old servers", problems)


def refuse_needless_restore(cluster: Cluster, problems: Problems) -> None:
    """A cluster that is lost can neither go back nor be committed."""
    if cluster.stored and cluster.stored.has_way_back and cluster.healthy_members:
        _stop(cluster, "a restore would spoil the way back", problems)
    elif cluster.stored and cluster.stored.has_way_back:
        problems.warn("A restore ends the adoption's way back. Run adopt with adopt_step=commit afterwards.")


def _stop(cluster: Cluster, why: str, problems: Problems) -> None:
    assert cluster.stored
    state, name = cluster.stored.adoption, cluster.stored.name
    step = {SWAPPED: "commit", UNDOING: "undo"}.get(state, "swap")
    other = "" if state == UNDOING else " (or undo, to give it back)"
    problems.refuse(
        f"The cluster is being adopted, and {why}. First run: {COMMAND.format(name=name, step=step)}{other}"
    )
    problems.stop_if_any()


def check_runtimes(cluster: Cluster, problems: Problems) -> None:
    for host in (host for host in cluster.nodes if host.in_reach and host.has_foreign_runtime):
        lost = set(host.seen.foreign_logins) - registries.logins(host.settings).keys()
        if lost and not host.settings.containerd_foreign:
            problems.refuse(
                f"Its containerd has a login for {listed(sorted(lost))}, which ours would lack. Give that in "
                "containerd_registry_auth, or take it out of /etc/containerd/config.toml.",
                host.name,
                setting="containerd_registry_auth",
            )


def check_upgrade(cluster: Cluster, problems: Problems) -> None:
    target = cluster.versions["kubernetes"]
    if not cluster.stored or minor(cluster.stored.versions["kubernetes"]) == minor(target):
        return
    if (proxy := cluster.inherited.get("kube_proxy")) and cluster.hosts[0].values.get("kube_proxy_foreign"):
        said = f"kube_proxy_foreign is true, so kube-proxy stays at {proxy}"
        if minors_between(proxy, target) > PROXY_LAG:
            problems.refuse(f"{said}, which is too old for {target}. Set it to false.", setting="kube_proxy_foreign")
        else:
            problems.warn(f"{said}. It may be {PROXY_LAG} minor versions behind.")
    if kept := [host.name for host in cluster.nodes if host.has_foreign_runtime and host.settings.containerd_foreign]:
        problems.warn(f"containerd_foreign is true. See for yourself that its containerd suits {target}.", *kept)
