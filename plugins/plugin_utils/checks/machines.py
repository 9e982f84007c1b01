"""Whether each host is fit for its jobs."""

from __future__ import annotations

import statistics
from collections.abc import Iterable

from ...module_utils.etcd.storage import WAL_BYTES
from ...module_utils.host.part import Part
from .. import catalogue
from ..cluster.spec import Cluster, Host
from ..components.etcd import variable_of
from ..problems import Problems
from ..settings import host_files

SYSTEMS = {"debian", "ubuntu", "rhel", "fedora"}
# Certificates are backdated by five minutes.
LARGEST_SKEW = 120
OWN_ETCD_FLAGS = ("name", "data-dir", "initial-cluster", "initial-cluster-state", "initial-cluster-token")
# Certificates and balancers are made from these settings, and would not follow the flag.
FLAGS_WITH_SETTINGS = (
    ("kubelet_extra_args", "hostname-override", "kube_override_hostname"),
    ("kubelet_extra_args", "node-ip", "ip"),
    ("kube_apiserver_extra_args", "secure-port", "kube_apiserver_port"),
)


def check(cluster: Cluster, problems: Problems) -> None:
    for host in cluster.hosts:
        if host.in_reach:
            _machine(host, problems)
            check_settled(host, problems)
            _files(host, problems)
        if host.in_reach and host.is_node:
            _node(cluster, host, problems)
        if host.in_reach and host.is_etcd:
            _member(host, problems)
    _clocks([host for host in cluster.hosts if host.observation], problems)
    if cluster.etcd and len(cluster.etcd) % 2 == 0:
        problems.warn(
            f"etcd has {len(cluster.etcd)} members, and survives no more failures than one member fewer would. "
            "Use an odd number."
        )


def check_ports(host: Host, parts: Iterable[Part], problems: Problems) -> None:
    taken: dict[str, str] = {}
    for part in parts:
        for port in map(str, part.service.ports if part.service else ()):
            if port in taken:
                problems.refuse(f"Port {port} is set for both {taken[port]} and {part.name}. Move one.", host.name)
            taken[port] = part.name
            if not host.part(part.name).digest and (program := host.seen.listening.get(port)):
                problems.refuse(f"Port {port}, which {part.name} needs, is in use by {program}. Stop that.", host.name)


def refuse_foreign(cluster: Cluster, problems: Problems) -> None:
    for host in (host for host in cluster.hosts if host.observation):
        _others(host, problems)


def _others(host: Host, problems: Problems) -> None:
    docker = "docker" in host.seen.beside
    if docker and host.is_node and not host.part("containerd").digest:
        problems.refuse(
            "It runs Docker, which would share containerd's socket and the forwarding rules with the cluster. "
            "Docker was left as it is. Use another host, or remove Docker first.",
            host.name,
        )
    is_excused = docker or host.has_foreign_runtime
    if foreign := [each for each in host.seen.foreign if not (is_excused and each == "containerd.service")]:
        problems.refuse(
            f"It holds what another installer made: {', '.join(foreign)}. Use a blank host, or remove that first. To "
            "take over a whole cluster of kubeadm or Kubespray, run the playbook adopt.",
            host.name,
        )


def _files(host: Host, problems: Problems) -> None:
    concerns = {host_files.MIRRORS: host.is_node, **dict.fromkeys(host_files.OF_EXTERNAL_ETCD, host.is_control_plane)}
    for path, setting in host_files.named(host.values).items():
        if path in host.seen.absent and concerns.get(setting, True):
            other = ", or give a file of the controller as {src: FILE}" if setting in concerns else ""
            problems.refuse(
                f"{setting} names {path}, which is no file on the host. Put it there{other}.",
                host.name,
                setting=setting,
            )


def _machine(host: Host, problems: Problems) -> None:
    seen = host.seen
    if not SYSTEMS.intersection([seen.system["ID"], *seen.system["ID_LIKE"].split()]) or not seen.has_systemd:
        system = (seen.system["PRETTY_NAME"] or "an unknown system") + ("" if seen.has_systemd else " without systemd")
        problems.refuse(f"It runs {system}. Use a system of the Debian or Red Hat family, with systemd.", host.name)
    if seen.machine not in catalogue.ARCHITECTURES:
        problems.refuse(f"Its architecture is {seen.machine}. Use {' or '.join(catalogue.ARCHITECTURES)}.", host.name)
    setting = "minimal_master_memory_mb" if host.is_control_plane else "minimal_node_memory_mb"
    if seen.memory_mb < (least := getattr(host.settings, setting)):
        problems.refuse(
            f"It has {seen.memory_mb} MB of memory, but {setting} is {least}. Add memory.", host.name, setting=setting
        )


def check_settled(host: Host, problems: Problems) -> None:
    """What a host keeps for as long as it is in the cluster."""
    settled = [
        ("kubelet", "node_name", "kube_override_hostname", host.node_name),
        ("kubelet", "address", "ip", host.address),
        ("kubelet", "address6", "ip6", host.address6),
        ("etcd", "name", "etcd_member_name", host.member_name),
        ("etcd", "peer_url", "etcd_advertise_address", host.peer_url),
        ("etcd", "data_dir", "etcd_data_dir", host.settings.etcd_data_dir),
    ]
    if host.seen.enrolled:
        # containerd would forget the containers that still run, and the kubelet would start them again.
        root = host.settings.containerd_extra_config.get("root", host.settings.containerd_storage_dir)
        settled.append(("containerd", "root", "containerd_storage_dir", root))
    formed = host.seen.record is not None and host.seen.record.state == "formed"
    for part, fact, setting, value in settled if formed and host.address else ():
        if (built_with := host.part(part).facts.get(fact, value)) != value:
            problems.refuse(
                f"Its {part} was built with {built_with}, and cannot change to {value}. "
                f"Set {setting} to match, or replace the host with a blank one.",
                host.name,
                setting=setting,
            )
    jobs = {"etcd": host.is_etcd, "kube-apiserver": host.is_control_plane, "kubelet": host.is_node}
    for name in (name for name, wanted in jobs.items() if host.part(name).running and not wanted):
        problems.warn(f"It runs {name}, but is no longer in the group for that. It was left running.", host.name)


def _node(cluster: Cluster, host: Host, problems: Problems) -> None:
    config = host.settings.kubelet_config_extra_args
    if host.seen.swap and host.settings.host_swap == "refuse" and config.get("failSwapOn") is not False:
        problems.refuse(
            "Swap is on, and host_swap is refuse. Turn it off, or set that to disable or keep.",
            host.name,
            setting="host_swap",
        )
    for flags, flag, setting in FLAGS_WITH_SETTINGS:
        if flag in getattr(host.settings, flags):
            problems.refuse(f"{flags} has {flag}. Take it out, and set {setting} instead.", host.name, setting=flags)
    # The network's address, its broadcast address and the gateway.
    if host.settings.kubelet_max_pods > (room := 2 ** (32 - host.settings.kube_network_node_prefix) - 3):
        problems.warn(
            f"kubelet_max_pods is {host.settings.kubelet_max_pods}, but kube_network_node_prefix leaves addresses "
            f"for {room} pods on a node. Lower one of them.",
            host.name,
        )
    version = cluster.versions["kubernetes"]
    if host.seen.cgroup_version == 1 and config.get("failCgroupV1", catalogue.numbers(version) >= (1, 35)):
        problems.refuse(
            f"It has cgroup v1, which the kubelet of kube_version {version} refuses. "
            "Boot it with systemd.unified_cgroup_hierarchy=1.",
            host.name,
        )
    if host.seen.cgroup_version == 1 and host.settings.kubelet_systemd_hardening:
        problems.warn("It has cgroup v1, so kubelet_systemd_hardening holds only if v2 is mounted too.", host.name)


def _member(host: Host, problems: Problems) -> None:
    settings = host.settings
    if settings.etcd_election_timeout < 5 * settings.etcd_heartbeat_interval:
        problems.refuse(
            f"etcd_election_timeout is {settings.etcd_election_timeout}. Make it at least five times "
            f"etcd_heartbeat_interval, which is {settings.etcd_heartbeat_interval}.",
            setting="etcd_election_timeout",
        )
    if (free := host.seen.etcd.free_bytes) is not None and free < WAL_BYTES:
        problems.refuse(
            f"The disk under {settings.etcd_data_dir} is full: it has {free >> 20} MiB left, and etcd needs "
            f"{WAL_BYTES >> 20}. Make room on it, but leave the directory member as it is.",
            host.name,
        )
    own = {"0.0.0.0", *(address.partition("/")[0] for address in host.seen.addresses)}
    for name in ("etcd_listen_client_addresses", "etcd_listen_peer_addresses", "etcd_metrics_addresses"):
        for address in getattr(settings, name):
            if address not in own and not address.startswith("127."):
                problems.refuse(
                    f"{name} has {address}, which is not an address of the host. Take it out.", host.name, setting=name
                )
    for name in ("etcd_listen_client_addresses", "etcd_listen_peer_addresses"):
        listening, advertised = getattr(settings, name), host.etcd_address
        if listening and advertised in own and not {advertised, "0.0.0.0"}.intersection(listening):
            problems.refuse(f"{name} lacks the advertised address {advertised}. Add it.", host.name, setting=name)
        if not listening and settings.etcd_advertise_address and advertised not in own:
            problems.refuse(
                f"etcd_advertise_address is {advertised}, which is not an address of the host. If that is forwarded "
                "to the host, set etcd_listen_client_addresses and etcd_listen_peer_addresses to where it arrives.",
                host.name,
                setting="etcd_advertise_address",
            )
    for flag in OWN_ETCD_FLAGS:
        if flag in settings.etcd_extra_args or variable_of(flag) in settings.etcd_extra_vars:
            problems.refuse(
                f"etcd_extra_args or etcd_extra_vars sets {flag}, which follows from the inventory. Take it out.",
                host.name,
                setting="etcd_extra_args",
            )


def _clocks(hosts: list[Host], problems: Problems) -> None:
    offsets = [host.seen.clock_offset for host in hosts]
    # The controller's clock breaks a tie.
    usual = statistics.median(offsets if len(offsets) % 2 else [*offsets, 0])
    for host in hosts:
        if abs(skew := host.seen.clock_offset - usual) > LARGEST_SKEW:
            problems.refuse(
                f"Its clock is {abs(skew):.0f} s {'ahead of' if skew > 0 else 'behind'} the other hosts', "
                "so certificates would not be valid everywhere. Synchronise it.",
                host.name,
            )
    if abs(usual) > LARGEST_SKEW:
        problems.warn(f"The hosts' clocks differ from this machine's by {abs(usual):.0f} s.")
