#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: enrol
short_description: Take nodes into the cluster (internal)
description:
  - Internal to this collection's roles. Its options may change in any release.
  - Registers Nodes and their tokens, approves their certificates, or verifies that they work.
author: The keelson.k8s maintainers (!UNKNOWN)
options:
  step:
    description: Which of the three.
    type: str
    choices: [register, approve, verify]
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
from ..module_utils.kube import enrolment


def work(params: dict[str, Any], check: bool) -> dict[str, Any]:
    return enrolment.carry_out(params["step"], params["order"], check)


def main() -> None:
    module = AnsibleModule(
        {
            "step": {"type": "str", "required": True, "choices": ["register", "approve", "verify"]},
            "order": {"type": "dict", "required": True},
        },
        supports_check_mode=True,
    )
    entry.report(module, lambda: work(module.params, module.check_mode))


if __name__ == "__main__":
    main()
