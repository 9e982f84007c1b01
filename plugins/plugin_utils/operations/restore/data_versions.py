"""A restore runs the minors of Kubernetes and etcd that wrote its data, whatever the inventory names."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from ....module_utils.record import ClusterRecord
from ...catalogue import minor
from ...cluster import identity
from ...cluster.spec import Cluster, Host
from ...cluster.survey import Survey
from ...problems import Problems

SETTINGS = {"kubernetes": "kube_version", "etcd": "etcd_version"}


def set_aside(found: Survey) -> Survey:
    """The survey as if the inventory named neither version. The hosts keep its values, for `fitting`."""
    found.problems.excuse(lambda setting: setting in SETTINGS.values())
    hosts = found.cluster.hosts
    stored = identity.found({host.name: host.seen for host in hosts if host.observation}, Problems())
    record = pinned(stored, hosts, stored.versions, Problems()) if stored else found.cluster.record
    return replace(found, cluster=Cluster(hosts, record))


def fitting(before: ClusterRecord, data: ClusterRecord, hosts: Sequence[Host], problems: Problems) -> ClusterRecord:
    """The record to restore with. Within the minor of `data`, the inventory's patch counts, then the cluster's."""
    versions = {}
    for name, setting in SETTINGS.items():
        choices = [each for each in (hosts[0].values.get(setting), before.versions[name], data.versions[name]) if each]
        versions[name] = next(each for each in choices if minor(each) == minor(data.versions[name]))
        if versions[name] != choices[0]:
            problems.warn(
                f"The restored cluster runs {name} {versions[name]}, which fits its data, and not {choices[0]}. "
                f"The next run of cluster.yml follows {setting} again."
            )
    return pinned(before, hosts, versions, problems)


def pinned(
    before: ClusterRecord, hosts: Sequence[Host], versions: Mapping[str, str], problems: Problems
) -> ClusterRecord:
    held = {name: versions[name] for name in SETTINGS}
    given = [replace(host, values={**host.values, **as_settings(held)}) for host in hosts]
    return identity.wanted(replace(before, versions={**before.versions, **held}), given, problems)


def as_settings(versions: Mapping[str, str]) -> dict[str, str]:
    return {setting: versions[name] for name, setting in SETTINGS.items()}
