# SPDX-License-Identifier: Apache-2.0
# ruff: noqa: E402

from __future__ import annotations

DOCUMENTATION = r"""
name: nodes
short_description: List the nodes of a live Kubernetes cluster
description:
  - Reads a YAML file whose name ends in C(nodes.yml) or C(nodes.yaml).
  - Each Node is a host, with its internal address as C(ansible_host). C(keelson_node) holds its C(labels), C(taints),
    C(ready), C(unschedulable) and C(kubelet_version).
  - It is in the group C(role_NAME) for each label C(node-role.kubernetes.io/NAME), in C(role_worker) unless it is of
    the control plane, and in C(label_KEY_VALUE) for each label. Other characters than letters and digits become C(_).
author: The keelson.k8s maintainers (!UNKNOWN)
requirements: [kubernetes]
extends_documentation_fragment: [constructed]
options:
  plugin:
    description: Marks the file as one for this plugin.
    type: str
    required: true
    choices: [keelson.k8s.nodes]
  kubeconfig:
    description: The kubeconfig. Unset, it is the one that kubectl would read.
    type: path
  context:
    description: Its context. Unset, it is the current one.
    type: str
  label_selector:
    description: List only the Nodes that match, as with C(kubectl get nodes --selector).
    type: str
  timeout:
    description: Seconds to wait for the API server to connect, and to answer.
    type: int
    default: 30
"""

EXAMPLES = r"""
plugin: keelson.k8s.nodes
kubeconfig: inventory/mine/.artifacts/admin.conf
groups:
  not_ready: not keelson_node.ready
"""

import json
import re
from collections.abc import Iterator
from typing import Any

import yaml
from ansible.errors import AnsibleError
from ansible.module_utils.basic import missing_required_lib
from ansible.plugins.inventory import BaseInventoryPlugin, Constructable

from ..module_utils.apply.objects import holds
from ..module_utils.kube.nodes import CONTROL_PLANE

ROLE = "node-role.kubernetes.io/"
PAGE = 500


class InventoryModule(BaseInventoryPlugin, Constructable):
    NAME = "keelson.k8s.nodes"

    def verify_file(self, path: str) -> bool:
        return path.endswith(("nodes.yml", "nodes.yaml"))

    def parse(self, inventory: Any, loader: Any, path: str, cache: bool = True) -> None:
        super().parse(inventory, loader, path)
        self._read_config_data(path)  # type: ignore[no-untyped-call]
        options = self.get_options()  # type: ignore[no-untyped-call]
        # All pages first: Ansible goes on with the hosts that a failed source has added.
        for node in list(_nodes(options)):
            name, variables = node["metadata"]["name"], _variables(node)
            inventory.add_host(name)
            for group in _groups(variables["keelson_node"]["labels"]):
                inventory.add_child(inventory.add_group(group), name)
            for key, value in variables.items():
                inventory.set_variable(name, key, value)
            host = (variables, name, options["strict"])
            self._set_composite_vars(options["compose"], *host)  # type: ignore[no-untyped-call]
            self._add_host_to_composed_groups(options["groups"], *host)  # type: ignore[no-untyped-call]
            self._add_host_to_keyed_groups(options["keyed_groups"], *host)  # type: ignore[no-untyped-call]


def _nodes(options: dict[str, Any]) -> Iterator[dict[str, Any]]:
    try:
        import kubernetes
        import urllib3
    except ImportError:
        raise AnsibleError(missing_required_lib("kubernetes")) from None

    path, settings = options["kubeconfig"], kubernetes.client.Configuration()
    try:
        kubernetes.config.load_kube_config(path, options["context"], settings, persist_config=False)  # type: ignore[no-untyped-call]
    except (kubernetes.config.ConfigException, OSError, yaml.YAMLError) as error:
        # A YAML error quotes the line, which may hold a key.
        cause = "It is not YAML." if isinstance(error, yaml.YAMLError) else error
        raise AnsibleError(f"Cannot use the kubeconfig {path or 'of kubectl'}: {cause}") from None
    settings.retries = 0
    asked: dict[str, Any] = {
        "label_selector": options["label_selector"],
        "limit": PAGE,
        "_preload_content": False,
        "_request_timeout": options["timeout"],
    }
    with kubernetes.client.ApiClient(settings) as client:
        while True:
            try:
                answer: Any = kubernetes.client.CoreV1Api(client).list_node(**asked)
                page = json.loads(answer.data)
            except (kubernetes.client.ApiException, urllib3.exceptions.HTTPError) as error:
                said = getattr(error, "body", None) or error
                raise AnsibleError(f"Cannot list the Nodes at {settings.host}: {said}") from None
            yield from page["items"]
            if not page["metadata"].get("continue"):
                return
            asked["_continue"] = page["metadata"]["continue"]


def _variables(node: dict[str, Any]) -> dict[str, Any]:
    spec, status = node["spec"], node["status"]
    facts = {
        "labels": node["metadata"].get("labels", {}),
        "taints": spec.get("taints", []),
        "ready": holds(node, "Ready"),
        "unschedulable": spec.get("unschedulable", False),
        "kubelet_version": status["nodeInfo"]["kubeletVersion"],
    }
    internal = [each["address"] for each in status.get("addresses", ()) if each["type"] == "InternalIP"]
    return {"keelson_node": facts, **({"ansible_host": internal[0]} if internal else {})}


def _groups(labels: dict[str, str]) -> list[str]:
    names = [f"role_{key.removeprefix(ROLE)}" for key in labels if key.startswith(ROLE)]
    names += [] if CONTROL_PLANE in labels else ["role_worker"]
    names += [f"label_{key}_{value}" if value else f"label_{key}" for key, value in labels.items()]
    return [re.sub(r"\W", "_", name) for name in names]
