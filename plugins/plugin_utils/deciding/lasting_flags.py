"""Extra flags that would get round a setting which cannot change."""

from __future__ import annotations

from ..parts.control_plane import APISERVER, CONTROLLER_MANAGER
from ..problems import Problems
from ..spec import Cluster

SETTINGS = {APISERVER: "kube_apiserver_extra_args", CONTROLLER_MANAGER: "kube_controller_extra_args"}
PREFIX, USUAL_PREFIX = "etcd-prefix", "registry"
# What a change would do.
HARM = {
    PREFIX: "the API would serve an empty cluster",
    "service-cluster-ip-range": "Services have their addresses in it",
    "cluster-cidr": "nodes have their pod ranges in it",
}


def check(cluster: Cluster, problems: Problems) -> None:
    """Against the units on the hosts, since the cluster may have been built with such a flag."""
    for component, setting in SETTINGS.items() if cluster.stored else ():
        built = [host.part(component).flags for host in cluster.control_plane if cluster.is_current(host)]
        for flag in (flag for flag in HARM if any(built)):
            # An external etcd is asked whether it holds the cluster's data, which may have been moved.
            if flag == PREFIX and (component != APISERVER or cluster.settings.etcd_external_endpoints):
                continue
            running = sorted({_plain(flag, flags.get(flag, "")) for flags in built if flags})
            for host in cluster.control_plane:
                given = ",".join(getattr(host.settings, setting).get(flag) or ())
                if (given or flag == PREFIX) and _plain(flag, given) not in running:
                    problems.refuse(
                        f"{setting} would change {flag} from {running[0] or 'none'} to {_plain(flag, given)}, and "
                        f"that cannot change: {HARM[flag]}. Leave it as it was.",
                        host.name,
                    )


def _plain(flag: str, value: str) -> str:
    return f"/{value.strip('/') or USUAL_PREFIX}" if flag == PREFIX else value
