"""The plan of a swap: kubelets first, since our API servers verify them, and then the servers."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from typing import Any

from ....module_utils import layout
from ....module_utils.adoption import inspection
from ....module_utils.adoption.control_planes import Safeguards
from ....module_utils.adoption.findings import APISERVER, ETCD, KUBELET, NODE, SERVERS
from ....module_utils.etcd.quorum import Quorum
from ....module_utils.host.convergence import Member
from ....module_utils.host.part import Part, api_probe
from ....module_utils.kube.own_node import OwnNode
from ....module_utils.pki import rings
from ....module_utils.record import FORMED, SWAPPED, SWAPPING
from ...adoption.old_cluster import OldCluster
from ...checks import machines
from ...checks.adoption import COMMAND
from ...cluster import gates, keyring
from ...cluster.spec import Cluster, Host
from ...components import change_reasons, etcd, node, work
from ...components.assembly import ROLES, ByRole
from ...phases import backups, downloads, maintenance, nodes, steps
from ...phases.plan import ClusterPlan
from ...problems import Problems

# The old API server has to have it for as long as a kubelet is ours.
API_CERTIFICATE = f"{layout.PKI}/apiserver.crt"


def downloads_alone(cluster: Cluster, problems: Problems) -> ClusterPlan:
    """With the hosts as they are once they have their record, and no step but the trial of the mirror."""
    record = replace(cluster.record, state=FORMED, adoption=cluster.record.adoption or SWAPPING)
    cluster = Cluster([replace(host, observation=replace(host.seen, record=record)) for host in cluster.hosts], record)
    tracer = change_reasons.Tracer(cluster, {})
    roles = [role for role in ROLES if role != "addons"]
    plan = ClusterPlan(problems, cluster=cluster, roles=roles, parts={h.name: tracer.traced(h) for h in cluster.hosts})
    for host in cluster.nodes:
        machines.check_ports(host, plan.parts[host.name]["node"][:1], problems)
    downloads.add_to(plan, str, restoring=False)
    plan[steps.IMAGES] = {}
    return plan


def make_plan(found: Cluster, old: OldCluster, problems: Problems) -> ClusterPlan:
    problems.stop_if_any()
    plan = downloads_alone(found, problems)
    cluster = plan.cluster
    kubelets = [host for host in cluster.nodes if _is_due(old, host, NODE, plan.parts[host.name]["node"])]
    servers = [host for host in cluster.servers if _is_due(old, host, SERVERS, _servers(plan.parts[host.name]))]
    if kubelets or servers:
        _prepare(plan, found, old)
    # Once the servers' turn has come, the API may be down, and a kubelet that is ours is only mended.
    mended = [host for host in kubelets if old.has_reached_servers and NODE in old.findings[host.name].swapped]
    for host in mended:
        order = plan[steps.ADOPT_EQUIP][host.name]["converge"]
        order["parts"] += work.converging(host, plan.parts[host.name]["node"])["parts"]
    _add_kubelets(plan, old, [host for host in kubelets if host not in mended])
    # What is half swapped goes first. Then the members that no API server of their own depends on.
    for host in sorted(
        servers, key=lambda host: (SERVERS not in old.findings[host.name].swapped, host.is_control_plane)
    ):
        safe = safeguards(cluster, host)
        order = work.converging(host, _servers(plan.parts[host.name]), gates=safe.gates, member=safe.member)
        plan[steps.SWAP_SERVERS][host.name] = {"safeguards": asdict(safe), "converge": order}
    warn_of_pauses(cluster, servers, problems)
    record = cluster.record
    done = record if record.adoption == SWAPPED else replace(record, adoption=SWAPPED, revision=record.revision + 1)
    for host in cluster.hosts:
        plan.assign("timers", host, steps.ADOPT_TIMERS)
    for host in found.hosts:
        if host.seen.record != done:
            plan[steps.ADOPT_RECORD][host.name] = asdict(done)
    plan.summary = [
        f"{record.name} runs on our units, and the old installer can still have it back. Run neither that nor kubeadm.",
        f"To keep it: {COMMAND.format(name=record.name, step='commit')}",
        f"To give it back: {COMMAND.format(name=record.name, step='undo')}",
    ]
    return plan


def safeguards(cluster: Cluster, host: Host) -> Safeguards:
    return Safeguards(
        timeout=host.settings.kube_wait_timeout,
        gates={
            **gates.of_etcd(cluster, host, Quorum(len(cluster.etcd))),
            **(gates.of_api(cluster, host) if host.is_control_plane else {}),
        },
        probes={
            **({ETCD: etcd.probe(host)} if host.is_etcd else {}),
            **({APISERVER: api_probe(host.api_url)} if host.is_control_plane else {}),
        },
        member=Member(cluster.binary("etcd", "etcdctl"), host.client_url) if host.is_etcd else None,
    )


def warn_of_pauses(cluster: Cluster, servers: Sequence[Host], problems: Problems) -> None:
    if servers and (len(cluster.control_plane) < 2 or not Quorum(len(cluster.etcd)).can_spare_one):
        problems.warn("The cluster has too few servers to do without one, so the API pauses. Workloads run on.")


def in_batches(plan: ClusterPlan, step: steps.Step, hosts: Sequence[Host]) -> None:
    """Workers first, so that a fault shows on a host that the cluster can best spare."""
    ordered = sorted(hosts, key=lambda host: host.is_server)
    plan.plays[step.play] = [host.name for host in ordered]
    plan.plays["node_batches"] = maintenance.batches(plan.cluster, ordered)


def _servers(parts: ByRole) -> list[Part]:
    return [part for role in ("etcd", "control_plane") for part in parts[role] if part.name in layout.SERVERS]


def _is_due(old: OldCluster, host: Host, half: str, parts: Sequence[Part]) -> bool:
    # A kubelet without a certificate to serve with was swapped by a run that ended before it had approved one.
    is_unapproved = half == NODE and layout.KUBELET_SERVING not in host.seen.kubelet_certificates
    return half not in old.findings[host.name].swapped or bool(work.need(host, parts)) or is_unapproved


def _prepare(plan: ClusterPlan, found: Cluster, old: OldCluster) -> None:
    cluster = plan.cluster
    # Once a server is ours, all that comes before has been done, and the API may be down.
    is_early = not old.has_reached_servers
    holder = next(
        (host for host in found.control_plane if host.seen.record and rings.ENCRYPTION_FILE in host.seen.keys), None
    )
    maker = None if old.encryption_keys else holder or cluster.control_plane[0]
    for host in cluster.hosts:
        parts, own = plan.parts[host.name], old.findings[host.name]
        everything = [part for role in parts.values() for part in role]
        needed = {name: key for name, key in own.keys.items() if name in keyring.needed(host)}
        plan[steps.ADOPT_PREPARE][host.name] = {
            "findings": asdict(replace(own, keys=needed)),
            "paths": _paths(host, parts),
            "converge": work.converging(
                host, parts["host"], staged=[Part(p.name, downloads=p.downloads) for p in everything]
            ),
            "record": asdict(cluster.record),
            "encryption_keys": old.encryption_keys if host.is_control_plane else [],
            "makes_encryption_key": host is maker and not holder,
        }
        tools = [part for part in parts["control_plane"] if part.name == "tools"]
        # Until its kubelet is ours, the old proxy has that port.
        plain = replace(host, settings=replace(host.settings, kube_apiserver_worker_port=None))
        balancer = [node.balancer(cluster, plain)] if host.is_node and NODE not in own.swapped else []
        equipment: dict[str, Any] = {"converge": work.converging(host, [*parts["pki"], *tools, *balancer])}
        if host.is_control_plane and is_early:
            request = next(each for part in everything for each in part.certificates if each["path"] == API_CERTIFICATE)
            equipment |= {"api_certificate": request, "api_url": cluster.local_api_url}
        plan[steps.ADOPT_EQUIP][host.name] = equipment
    _hand_on(plan, old, maker)
    if is_early:
        api = next(host for host in cluster.control_plane if old.findings[host.name].cluster)
        plan[steps.ADOPT_ADMIT][api.name] = {
            **as_admin(old, api),
            "roster": {host.node_name: host.node_addresses for host in cluster.nodes},
            "has_plain_secrets": not old.encrypts,
        }
        remedy = "No service has been touched. Mend that and run again, or undo."
        plan[steps.ADOPT_BACKUP][api.name] = {**backups.on_host(cluster, api, "adoption"), "remedy": remedy}


def as_admin(old: OldCluster, host: Host) -> dict[str, str]:
    found = old.findings[host.name]
    return {"url": inspection.api_url(found), "ca": found.keys["pki/ca.crt"].path}


def _hand_on(plan: ClusterPlan, old: OldCluster, maker: Host | None) -> None:
    """Kubespray gives etcd's CA key only to the members. And a cluster without encryption gets a key."""
    cluster = plan.cluster
    lacking = [host for host in cluster.control_plane if layout.ETCD_KEYS[1] not in old.findings[host.name].keys]
    others = [host for host in cluster.control_plane if maker and host.name != maker.name]
    for field, donor, takers, names in (
        ("etcd_keys", cluster.etcd[0], lacking, layout.ETCD_KEYS),
        ("encryption_key", maker, others, [rings.ENCRYPTION_FILE]),
    ):
        for host in takers:
            assert donor
            offer = plan[steps.ADOPT_OFFER].setdefault(donor.name, {"make": False, "receivers": {}})
            offer["receivers"][f"{host.name} {field}"] = {
                "names": list(names),
                "transport_key": host.seen.transport_key,
            }
            plan[steps.ADOPT_EQUIP][host.name][field] = steps.ADOPT_OFFER.result(
                donor.name, "sealed", f"{host.name} {field}"
            )


def _add_kubelets(plan: ClusterPlan, old: OldCluster, hosts: Sequence[Host]) -> None:
    cluster = plan.cluster
    plan.api = next(host.name for host in cluster.control_plane if old.findings[host.name].cluster)
    for host in hosts:
        balancer, kubelet = plan.parts[host.name]["node"]
        plan[steps.SWAP_KUBELET][host.name] = {
            "node": asdict(OwnNode(cluster.balancer_url, host.node_name)),
            "kubelet": work.converging(host, [kubelet]),
            "balancer": work.converging(host, [balancer]),
        }
        plan[steps.SWAP_APPROVE][host.name] = {
            "url": cluster.local_api_url,
            "timeout": host.settings.kube_wait_timeout,
            "applicants": {host.node_name: nodes.applicant(host, {})},
        }
    in_batches(plan, steps.SWAP_KUBELET, hosts)


def _paths(host: Host, parts: ByRole) -> dict[str, list[str]]:
    """By the half with which they go back. The rest go last."""
    paths: dict[str, list[str]] = {
        NODE: [],
        SERVERS: [],
        "": [f"{layout.KUBERNETES}/{name}" for name in keyring.needed(host)],
    }
    paths[NODE] += [layout.KUBELET_KUBECONFIG, layout.BOOTSTRAP_KUBECONFIG] if host.is_node else []
    for part in (part for role in parts.values() for part in role):
        half = NODE if part.name in (KUBELET, "balancer") else SERVERS if part.name in layout.SERVERS else ""
        for path in _written(part):
            paths["" if path.startswith(API_CERTIFICATE.removesuffix("crt")) else half].append(path)
    return paths


def _written(part: Part) -> Iterator[str]:
    yield from (directory.path for directory in part.directories)
    yield from (file.path for file in part.files)
    yield from part.links
    for request in part.certificates:
        yield request["path"]
        yield from [request["path"].removesuffix("crt") + "key"] if request["kind"] == "leaf" else ()
