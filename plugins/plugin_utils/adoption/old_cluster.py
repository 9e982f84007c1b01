"""The cluster that another installer has built, from the findings of all its hosts."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import yaml

from ...module_utils import layout
from ...module_utils.adoption.findings import APISERVER, SERVERS, Findings
from ...module_utils.errors import Failure
from ..cluster.spec import Cluster, Host


@dataclass(frozen=True)
class OldCluster:
    # By the inventory's name.
    findings: Mapping[str, Findings]

    def running(self, program: str) -> dict[str, Findings]:
        return {name: found for name, found in sorted(self.findings.items()) if program in found.programs}

    @cached_property
    def server(self) -> Findings:
        """Speaks for what holds for the whole cluster."""
        return next(iter(self.running(APISERVER).values()))

    @cached_property
    def view(self) -> dict[str, Any]:
        """Through the API. Empty if no server answers."""
        return next((found.cluster for found in self.running(APISERVER).values() if found.cluster), {})

    @cached_property
    def kubeadm(self) -> dict[str, Any]:
        return parsed(self.view.get("kubeadm-config", ""), "The ConfigMap kube-system/kubeadm-config")

    @cached_property
    def providers(self) -> list[dict[str, Any]]:
        """Those that store Secrets, in their order."""
        return [each for resource in self.encrypted for each in resource.get("providers") or ()]

    @cached_property
    def encrypted(self) -> list[dict[str, Any]]:
        return encrypted(self.server)

    @property
    def encrypts(self) -> bool:
        return bool(self.providers) and "identity" not in self.providers[0]

    @property
    def encryption_keys(self) -> list[list[str]]:
        """The name and the mask of each."""
        boxes = (each["secretbox"] for each in self.providers if "secretbox" in each)
        return [[str(key["name"]), str(key["secret"])] for box in boxes for key in box["keys"]]

    @property
    def has_begun(self) -> bool:
        return any(found.is_saved for found in self.findings.values())

    @property
    def has_reached_servers(self) -> bool:
        return any(SERVERS in found.swapped for found in self.findings.values())

    def node(self, host: Host) -> dict[str, Any]:
        """As the API lists it. Empty if it does not."""
        return dict(self.view.get("nodes", {}).get(node_name(host), {}))

    def kubelet_config(self, name: str) -> dict[str, Any]:
        return parsed(self.findings[name].kubelet_config, f"The kubelet's configuration on {name}")

    def key_holder(self, cluster: Cluster, key: str) -> Host | None:
        return next((host for host in cluster.hosts if host.is_server and key in self.findings[host.name].keys), None)


def encrypted(found: Findings) -> list[dict[str, Any]]:
    return list(parsed(found.encryption, "The EncryptionConfiguration").get("resources") or ())


def node_name(host: Host) -> str:
    """By the kubelet's certificate, which is what the API goes by."""
    name = described(host.seen.kubelet_certificates.get(layout.KUBELET_CLIENT, "")).get("common_name", "")
    return str(name).removeprefix("system:node:")


def described(certificate: str) -> dict[str, Any]:
    from ...module_utils.pki import x509

    for each in x509.parse_certificates(certificate.encode()):
        key = each.public_key()
        return {**x509.describe(each), "bits": getattr(key, "key_size", 0)}
    return {}


def parsed(text: str, what: str) -> dict[str, Any]:
    try:
        found = yaml.safe_load(text) or {}
    except yaml.YAMLError as error:
        raise Failure(f"{what} is not YAML: {' '.join(str(error).split())}") from None
    if not isinstance(found, dict):
        raise Failure(f"{what} is not a mapping.")
    return found
