"""Which cluster this is, and what its record is to say."""

from __future__ import annotations

import secrets
from collections.abc import Mapping, Sequence
from dataclasses import replace

from ...module_utils import layout
from ...module_utils.host.observation import Observation
from ...module_utils.record import ETCD_PREFIX, FORMED, FORMING, ClusterRecord
from ..addons import registry
from ..checks import immutable_flags
from ..problems import Problems, listed
from . import versions
from .hosts import all_declarations
from .spec import Cluster, Host

NETWORK = "kube_network_plugin"


def found(observations: Mapping[str, Observation], problems: Problems) -> ClusterRecord | None:
    """The newest record on any host. A cluster that never formed holds nothing, and yields to one that did."""
    records = {name: seen.record for name, seen in sorted(observations.items()) if seen.record}
    formed: dict[str, list[str]] = {}
    for name, record in records.items():
        if record.state == FORMED:
            formed.setdefault(record.id, []).append(name)
    if len(formed) > 1:
        sides = "; ".join(f"{listed(hosts)} to {records[hosts[0]].name} (ID {id})" for id, hosts in formed.items())
        problems.refuse(f"The hosts belong to different clusters: {sides}. Keep one cluster to an inventory.")
    return max(
        records.values(),
        key=lambda record: (record.state == FORMED, record.generation, record.revision),
        default=None,
    )


def wanted(before: ClusterRecord | None, hosts: Sequence[Host], problems: Problems) -> ClusterRecord:
    settings = hosts[0].settings
    if before is None:
        born = secrets.token_hex(8)
        before = ClusterRecord(born, f"k8s-{born[:6]}", FORMING)
    declared = {name: each for name, each in all_declarations().items() if each.fixed}
    usual = {name: each.default and each.kind.parse(each.default) for name, each in declared.items()}
    # Without dual stack, its ranges are not in use.
    in_use = [name for name in declared if settings.ipv6_stack or not name.endswith("_ipv6")]
    fixed = {name: hosts[0].values.get(name, usual[name]) for name in in_use}
    formed = before.state == FORMED
    if formed and before.adoption and fixed[NETWORK] != before.fixed[NETWORK]:
        # Setting by setting, the operator would be led to an inventory without the cluster's flags.
        problems.refuse(
            f"The cluster was adopted, and {NETWORK} is {fixed[NETWORK]} and not {before.fixed[NETWORK]}. Put "
            "adopted.yml, which the survey has written, into the inventory, and set that nowhere else.",
            setting=NETWORK,
        )
        fixed = {name: before.fixed.get(name, usual[name]) for name in fixed}
    for name in fixed if formed else ():
        # A cluster that is older than a setting has its default.
        if fixed[name] != (born_with := before.fixed.get(name, usual[name])):
            problems.refuse(
                f"{name} is {_shown(fixed[name])}, but the cluster was built with {_shown(born_with)}, and that cannot "
                f"change: {declared[name].fixed}. " + ("Unset it." if born_with is None else f"Set it to {born_with}."),
                setting=name,
            )
    fixed[ETCD_PREFIX] = immutable_flags.etcd_prefix(before if formed else None, hosts, problems)
    running = before.versions if formed else {}
    chosen = versions.chosen(hosts[0].values, running, problems)
    record = replace(
        before,
        name=settings.kube_cluster_name or before.name,
        versions={**chosen, **registry.versions(hosts[0].values, running, chosen["kubernetes"])},
        fixed=fixed,
        servers=_servers(before.servers if formed else {}, hosts),
        # No API server has run yet, so each attempt bootstraps etcd anew and nothing of a broken one lingers.
        etcd_token=before.etcd_token if formed else secrets.token_hex(8),
    )
    # An add-on that is off has no version to keep. One may be on because it has a version already.
    idle = registry.idle_components(Cluster(list(hosts), replace(record, versions={**running, **chosen})))
    record = replace(record, versions={name: each for name, each in record.versions.items() if name not in idle})
    return before if record == before else replace(record, revision=before.revision + 1)


def _shown(value: object) -> object:
    return "unset" if value is None else value


def _servers(recorded: Mapping[str, str], hosts: Sequence[Host]) -> dict[str, str]:
    """An edit of the inventory adds or renames servers. Only remove_node or a restore takes one out."""
    named = {host.name: host.address for host in hosts if host.is_server and host.address}
    emptied = [host.address for host in hosts if host.observation and host.seen.parts.keys().isdisjoint(layout.SERVERS)]
    taken = {*named.values(), *emptied}
    return {**{name: address for name, address in recorded.items() if address not in taken}, **named}
