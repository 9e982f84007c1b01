"""What a host that kubeadm or Kubespray has set up tells about itself. None of it is a key."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from .. import layout
from ..host.processes import Flags

ETCD, APISERVER, CONTROLLER_MANAGER, SCHEDULER = layout.SERVERS
KUBELET, CONTAINERD = "kubelet", "containerd"
# The halves of a host, which are swapped and given back one by one.
NODE, SERVERS = "node", "servers"

_OF_A_CONTROLLER = (
    "kubeconfig authentication-kubeconfig authorization-kubeconfig tls-cert-file tls-private-key-file "
    "client-ca-file requestheader-client-ca-file"
)
_REPLACED = {
    APISERVER: "client-ca-file enable-bootstrap-token-auth encryption-provider-config etcd-cafile etcd-certfile "
    "encryption-provider-config-automatic-reload etcd-keyfile etcd-servers kubelet-certificate-authority "
    "kubelet-client-certificate kubelet-client-key proxy-client-cert-file proxy-client-key-file "
    "requestheader-client-ca-file service-account-key-file service-account-signing-key-file tls-cert-file "
    "tls-private-key-file",
    CONTROLLER_MANAGER: f"{_OF_A_CONTROLLER} cluster-signing-cert-file cluster-signing-key-file root-ca-file "
    "service-account-private-key-file",
    SCHEDULER: _OF_A_CONTROLLER,
    ETCD: "cert-file key-file trusted-ca-file client-cert-auth peer-cert-file peer-key-file peer-trusted-ca-file "
    "peer-client-cert-auth initial-cluster initial-cluster-state initial-cluster-token proxy",
    KUBELET: "bootstrap-kubeconfig kubeconfig config container-runtime-endpoint pod-infra-container-image "
    "rotate-certificates rotate-server-certificates",
}
# The flags for which our units have their own way to the same end.
REPLACED = {name: frozenset(words.split()) for name, words in _REPLACED.items()}


@dataclass(frozen=True)
class Program:
    version: str
    # A file that is carried over has its new path here, and a place that it writes to has the host's.
    flags: Flags = field(default_factory=dict)
    # By flag, those of the files that it names.
    digests: dict[str, list[str]] = field(default_factory=dict)
    # Of its static pod. Empty if a unit runs it.
    manifest: str = ""
    # Variables, directives and parts of a pod that our unit would lack.
    extras: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class CarriedFile:
    digest: str
    # None if it may hold a secret.
    text: str | None = None


@dataclass(frozen=True)
class Key:
    digest: str
    path: str


@dataclass(frozen=True)
class Findings:
    # By the name of our part, those that run.
    programs: dict[str, Program] = field(default_factory=dict)
    # By their names in layout.EXTRA.
    files: dict[str, CarriedFile] = field(default_factory=dict)
    # By their names in layout.CLUSTER_KEYS.
    keys: dict[str, Key] = field(default_factory=dict)
    # With the digest of each key in its place.
    encryption: str = ""
    api_certificate: str = ""
    # As etcd/peers.py lists them.
    members: list[dict[str, Any]] = field(default_factory=list)
    kubelet_config: str = ""
    # Where the kubelet finds the API, and the manifest of a proxy that serves that on loopback.
    server: str = ""
    proxy: str = ""
    static_pods: list[str] = field(default_factory=list)
    # Its configuration without logins, and its defaults. Then the registries for which it has a hosts.toml.
    containerd: list[str] = field(default_factory=list)
    registries: list[str] = field(default_factory=list)
    # What cluster_view.py reads, if an API server answers here.
    cluster: dict[str, Any] | None = None
    obstacles: list[str] = field(default_factory=list)
    # Whether these are the findings that a swap has saved, and the halves that it has begun with.
    is_saved: bool = False
    swapped: list[str] = field(default_factory=list)

    def flag(self, program: str, name: str, default: str = "") -> str:
        return [default, *(self.programs[program].flags.get(name, ()) if program in self.programs else ())][-1]
