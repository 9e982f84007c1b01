"""Extra flags that would get round a setting which cannot change."""

from __future__ import annotations

from collections.abc import Sequence

from ...module_utils.host.observation import IMMUTABLE_FLAGS
from ...module_utils.record import ETCD_PREFIX, USUAL_PREFIX, ClusterRecord
from ..cluster.spec import Cluster, Host
from ..components.control_plane import APISERVER, CONTROLLER_MANAGER
from ..problems import Problems

SETTINGS = {APISERVER: "kube_apiserver_extra_args", CONTROLLER_MANAGER: "kube_controller_extra_args"}


def etcd_prefix(born: ClusterRecord | None, hosts: Sequence[Host], problems: Problems) -> str:
    """For the record. If that has none, the units tell, and for a new cluster the inventory."""
    setting = SETTINGS[APISERVER]
    given = {host.name: _plain(_given(host, setting, ETCD_PREFIX)) for host in hosts if host.is_control_plane}
    built = [_plain(flags.get(ETCD_PREFIX, "")) for host in hosts if born and (flags := host.part(APISERVER).flags)]
    recorded = [born.fixed[ETCD_PREFIX]] if born and ETCD_PREFIX in born.fixed else []
    prefix: str = [*recorded, *built, *given.values(), USUAL_PREFIX][0]
    for name in (name for name in given if given[name] != prefix):
        if born:
            _refuse(name, setting, ETCD_PREFIX, prefix, given[name], problems)
        else:
            said = f"{setting} has the etcd-prefix {given[name]} here, and {prefix} on {next(iter(given))}."
            problems.refuse(f"{said} Give all control-plane hosts the same.", name, setting=setting)
    return prefix


def check(cluster: Cluster, problems: Problems) -> None:
    """The ranges, against the units on the hosts, since the cluster may have been built with such a flag."""
    for component, setting in SETTINGS.items() if cluster.stored else ():
        built = [host.part(component).flags for host in cluster.control_plane if cluster.is_current(host)]
        for flag in (flag for flag in IMMUTABLE_FLAGS if flag != ETCD_PREFIX and any(built)):
            running = sorted({flags.get(flag, "") for flags in built if flags})
            for host in cluster.control_plane:
                if (given := _given(host, setting, flag)) and given not in running:
                    _refuse(host.name, setting, flag, running[0] or "none", given, problems)


def _refuse(host: str, setting: str, flag: str, old: str, new: str, problems: Problems) -> None:
    problems.refuse(
        f"{setting} would change {flag} from {old} to {new}, and that cannot change: {IMMUTABLE_FLAGS[flag]}. "
        "Leave it as it was.",
        host,
        setting=setting,
    )


def _given(host: Host, setting: str, flag: str) -> str:
    return ",".join(getattr(host.settings, setting).get(flag) or ())


def _plain(prefix: str) -> str:
    return f"/{prefix.strip('/')}" if prefix.strip("/") else USUAL_PREFIX
