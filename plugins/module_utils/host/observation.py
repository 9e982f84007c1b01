"""What a host tells the controller about itself."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from ..kube.load_balancers import Assignment
from ..kube.policies import Policies
from ..pki.rings import Key
from ..record import ETCD_PREFIX, ClusterRecord

NOT_ENABLED = "not enabled"
CNI_DIRECTORY = "/etc/cni/net.d"
# The flags that cannot change, and why. Others stay on the host: they may hold what no log should.
IMMUTABLE_FLAGS = {
    ETCD_PREFIX: "the API would serve an empty cluster",
    "service-cluster-ip-range": "Services have their addresses in it",
    "cluster-cidr": "nodes have their pod ranges in it",
}


@dataclass(frozen=True)
class PartState:
    # Of the part as it was last put in place. Empty if there is none.
    digest: str = ""
    certificates_digest: str = ""
    facts: dict[str, Any] = field(default_factory=dict)
    binaries: list[str] = field(default_factory=list)
    # How the host has strayed from that.
    drift: list[str] = field(default_factory=list)
    certificates_due: bool = False
    running: bool = False
    healthy: bool = False
    # Digests of the watched files when the process started, and whether they have changed since.
    started_from: dict[str, str] = field(default_factory=dict)
    stale: bool = False
    # Of the API server and the controller manager, as their units have them.
    flags: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class EtcdState:
    has_data: bool = False
    # The cluster token under which that data was made.
    token: str = ""
    # ID, name, peer_url, client_urls and is_learner of each member, if this one runs.
    members: list[dict[str, Any]] = field(default_factory=list)
    # Whether it has the alarm NOSPACE.
    is_full: bool = False
    # Whether the controller has worked the token out, as the host has lost it.
    token_is_inferred: bool = False
    # Whether the member is not healthy, and its database is missing or cut short.
    is_damaged: bool = False
    is_crashing: bool = False
    # In the data directory.
    free_bytes: int | None = None


@dataclass(frozen=True)
class CniFile:
    # Its name, and the type of its first plugin. Empty if it does not parse.
    network: str = ""
    plugin: str = ""


@dataclass(frozen=True)
class Observation:
    # ID, ID_LIKE and PRETTY_NAME of os-release.
    system: dict[str, str] = field(default_factory=dict)
    machine: str = ""
    has_systemd: bool = False
    memory_mb: int = 0
    swap: bool = False
    cgroup_version: int = 2
    # Seconds ahead of the controller.
    clock_offset: float = 0
    # "address/prefix" to interface.
    addresses: dict[str, str] = field(default_factory=dict)
    mtus: dict[str, int] = field(default_factory=dict)
    default_address: str = ""
    # The file that names the real upstream name servers, and those.
    resolv_conf: str = ""
    name_servers: list[str] = field(default_factory=list)
    # TCP port to program.
    listening: dict[str, str] = field(default_factory=dict)
    # Those that have been fetched, whether a part uses them yet or not.
    binaries: list[str] = field(default_factory=list)
    # Signs of other installers.
    foreign: list[str] = field(default_factory=list)
    # Public; secrets are sealed for it. Empty on a blank host in check mode.
    transport_key: str = ""
    glibc: str = ""
    # Like `addresses`, of those that last.
    addresses6: dict[str, str] = field(default_factory=dict)
    has_default_route6: bool = True
    # The interfaces on which the kernel itself takes router advertisements.
    advertised_to: list[str] = field(default_factory=list)
    # Those of "ufw", "firewalld", "NetworkManager", "systemd-networkd", "selinux" and "docker" that are on.
    beside: list[str] = field(default_factory=list)
    # By file, the kernel parameters that a reload sets after ours.
    late_sysctls: dict[str, dict[str, str]] = field(default_factory=dict)
    # By drop-in of containerd, the directories of our binaries that it names.
    drop_in_versions: dict[str, list[str]] = field(default_factory=dict)
    # Of the paths that the controller asked about, those that are no file.
    absent: list[str] = field(default_factory=list)
    # By name, the marks of the images that came from a bundle and are pinned.
    images: dict[str, str] = field(default_factory=dict)
    record: ClusterRecord | None = None
    # Whether it holds a cluster of ours, and its record is missing or damaged. The controller may work that out.
    record_is_lost: bool = False
    # A restore.state.Intent, while a restore is not finished.
    restore: dict[str, Any] | None = None
    # Whether a restore has left an unpacked backup here, or a note that may be damaged.
    unpacked_backup: bool = False
    # Only a restore asks, as the directory may be a mount that hangs.
    lacks_backup_directory: bool = False
    # Digests of those of layout.CLUSTER_KEYS that are here and sound.
    keys: dict[str, str] = field(default_factory=dict)
    damaged_keys: list[str] = field(default_factory=list)
    # By ring, the mark and the public half of each key, with the one in use first.
    rings: dict[str, list[Key]] = field(default_factory=dict)
    # By path, in PEM.
    kubelet_certificates: dict[str, str] = field(default_factory=dict)
    parts: dict[str, PartState] = field(default_factory=dict)
    etcd: EtcdState = field(default_factory=EtcdState)
    enrolled: bool = False
    # The purpose of a maintenance that has begun and not passed its check.
    maintenance: str = ""
    # By name, each Node's address, address6, pod_range, ready, role, cordon and version, if an API server is ready.
    nodes: dict[str, dict[str, str]] | None = None
    migration_due: bool = False
    load_balancers: list[Assignment] = field(default_factory=list)
    policies: Policies | None = None
    has_policy_rules: bool = False
    # Of an adopted cluster, as kube/inheritance.py reads it.
    inherited: dict[str, str] = field(default_factory=dict)
    # The registries for which a foreign containerd has a login.
    foreign_logins: list[str] = field(default_factory=list)
    # By name, those that containerd would consider.
    cni_files: dict[str, CniFile] = field(default_factory=dict)
