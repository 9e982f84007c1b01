#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: upgrade
short_description: Begin or end a minor upgrade through the API (internal)
description:
  - Internal to this collection's roles. Its options may change in any release.
  - Before, reports the APIs in use that are going away. After, rewrites the stored objects.
author: The keelson.k8s maintainers (!UNKNOWN)
options:
  step:
    description: Which of the two.
    type: str
    choices: [notice, migrate]
    required: true
  order:
    description: This host's share of the plan.
    type: dict
    required: true
"""

EXAMPLES = r"""
# Only the roles and playbooks of this collection call it.
"""

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils import entry
from ..module_utils.host.changes import Changes
from ..module_utils.kube import deprecations, migration
from ..module_utils.kube.api import Api

MOST_CAUTIONS = 20


def work(step: str, order: dict[str, Any], check: bool) -> dict[str, Any]:
    api, changes = Api(order["url"]), Changes(check)
    if step == "migrate":
        cautions = migration.migrate(api, changes)
    else:
        cautions = [
            f"Kubernetes {order['minor']} no longer serves {name}, which clients have asked for. Update them."
            for name in deprecations.in_use(api.url, order["minor"])
        ]
        if order["marks"]:
            migration.mark_due(api, changes)
    if len(cautions) > MOST_CAUTIONS:
        cautions[MOST_CAUTIONS:] = [f"The same goes for {len(cautions) - MOST_CAUTIONS} more."]
    return {**changes.result(), "cautions": cautions}


def main() -> None:
    module = AnsibleModule(
        {
            "step": {"type": "str", "required": True, "choices": ["notice", "migrate"]},
            "order": {"type": "dict", "required": True},
        },
        supports_check_mode=True,
    )
    entry.report(module, lambda: work(module.params["step"], module.params["order"], module.check_mode))


if __name__ == "__main__":
    main()
