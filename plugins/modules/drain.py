#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: drain
short_description: Empty a node, or open it again (internal)
description:
  - Internal to this collection's roles. Its options may change in any release.
  - Runs on a control-plane host. Cordons a Node and evicts its pods within their disruption budgets.
author: The keelson.k8s maintainers (!UNKNOWN)
options:
  url:
    description: The API server.
    type: str
    required: true
  node:
    description: The Node's name. One that does not exist needs nothing.
    type: str
    required: true
  state:
    description: V(open) lifts a cordon that this module has set for the same O(purpose), and no other.
    type: str
    choices: [drained, open]
    default: drained
  purpose:
    description: Noted on the Node with the cordon.
    type: str
    choices: [upgrade, maintenance, removal]
    default: maintenance
  timeout:
    description: Seconds that the pods have to leave. After that the cordon is undone and the task fails.
    type: int
    default: 300
  dead:
    description:
      - The host is gone, so do not wait for its pods to end. If the Node is not Ready, pass over budgets too.
      - A removal also takes the host for gone once its Node's readiness is unknown.
    type: bool
    default: false
"""

EXAMPLES = r"""
# Only the roles and playbooks of this collection call it.
"""

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils import entry
from ..module_utils.host.changes import Changes
from ..module_utils.kube import draining
from ..module_utils.kube.api import Api


def work(params: dict[str, Any], check: bool) -> dict[str, Any]:
    # Without the host's lock: the nodes of a batch are drained side by side, through one host.
    api, changes, cautions = Api(params["url"]), Changes(check), []
    if params["state"] == "open":
        draining.uncordon(api, params["node"], params["purpose"], changes)
    else:
        cautions = draining.drain(api, params["node"], params["purpose"], params["timeout"], changes, params["dead"])
    return {**changes.result(), "cautions": cautions}


def main() -> None:
    module = AnsibleModule(
        {
            "url": {"type": "str", "required": True},
            "node": {"type": "str", "required": True},
            "state": {"type": "str", "choices": ["drained", "open"], "default": "drained"},
            "purpose": {"type": "str", "choices": ["upgrade", "maintenance", "removal"], "default": "maintenance"},
            "timeout": {"type": "int", "default": 300},
            "dead": {"type": "bool", "default": False},
        },
        supports_check_mode=True,
    )
    entry.report(module, lambda: work(module.params, module.check_mode))


if __name__ == "__main__":
    main()
