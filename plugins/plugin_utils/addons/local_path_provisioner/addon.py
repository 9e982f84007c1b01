"""Volumes that are directories on the node of their pod."""

from __future__ import annotations

import json
from dataclasses import dataclass
from typing import Any, ClassVar

from ....module_utils.addons.order import Step
from ....module_utils.smoke.objects import VOLUME
from ...settings import kinds
from ...settings.declaration import setting
from ...settings.downloads import image
from ..base import NETWORK, TOLERATIONS, Addon, Template
from ..overrides import pod_patch

URL = "https://raw.githubusercontent.com/rancher/local-path-provisioner/v{}/deploy/local-path-storage.yaml"


@dataclass(frozen=True)
class LocalPathSettings:
    local_path_provisioner_enabled: bool = setting(kinds.boolean, False, "Offer the StorageClass `local-path`.")
    local_path_provisioner_version: str | None = setting(
        kinds.version, None, "Version of the provisioner. Unset, it stays as recorded."
    )
    local_path_provisioner_is_default_storageclass: bool = setting(kinds.boolean, True, "Make it the default class.")
    local_path_provisioner_claim_root: str = setting(
        kinds.host_path, "/opt/local-path-provisioner", "Where the volumes lie on each node."
    )
    local_path_provisioner_helper_image: str = setting(
        image, "docker.io/library/busybox:1.37", "Image of the pods that make and remove the directories."
    )


class LocalPath(Addon[LocalPathSettings]):
    Settings = LocalPathSettings
    needs = ("kube_proxy", NETWORK)
    workload = ("Deployment", "local-path-provisioner", "local-path-provisioner")
    component, newest = "local_path_provisioner", "0.0.37"
    upstream: ClassVar = {URL: {"0.0.37": "9781b39c24f3f651bd6d6e41b561e04e4904bbdb6d4f8c7a6009df3a702dcd65"}}

    @property
    def enabled(self) -> bool:
        return self.settings.local_path_provisioner_enabled

    def steps(self, template: Template) -> list[Step]:
        is_default = json.dumps(self.settings.local_path_provisioner_is_default_storageclass)
        changes: dict[str, dict[str, Any]] = {
            # The helper pods mount the host.
            "Namespace": {"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "privileged"}}},
            "StorageClass": {"metadata": {"annotations": {"storageclass.kubernetes.io/is-default-class": is_default}}},
            "ConfigMap": {"data": {"config.json": self._paths(), "helperPod.yaml": self._helper()}},
        }
        patches = [{"target": {"kind": kind}, "patch": patch} for kind, patch in changes.items()]
        patches.append(pod_patch("Deployment", "local-path-provisioner", {"tolerations": TOLERATIONS}))
        return [self.step(sources=self.upstream_sources(), patches=patches)]

    def smoke_checks(self) -> list[str]:
        return [VOLUME]

    def _paths(self) -> str:
        root = self.settings.local_path_provisioner_claim_root
        return json.dumps({"nodePathMap": [{"node": "DEFAULT_PATH_FOR_NON_LISTED_NODES", "paths": [root]}]})

    def _helper(self) -> str:
        container = {
            "name": "helper-pod",
            "image": self.settings.local_path_provisioner_helper_image,
            "imagePullPolicy": "IfNotPresent",
        }
        spec = {
            "priorityClassName": "system-node-critical",
            "tolerations": [{"operator": "Exists"}],
            "containers": [container],
        }
        return json.dumps({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "helper-pod"}, "spec": spec})

    def more_images(self) -> list[str]:
        return [self.settings.local_path_provisioner_helper_image]


ADDON = LocalPath
