#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: rotate
short_description: Carry out a step of a rotation (internal)
description:
  - Internal to this collection's playbooks. Its options may change in any release.
  - Shapes the key files, or moves the last users of an old key to the new one.
author: The keelson.k8s maintainers (!UNKNOWN)
options:
  step:
    description: Which step.
    type: str
    choices: [shape, serve, rewrite, refresh]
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
from ..module_utils.host.changes import changing
from ..module_utils.pki import rotating

STEPS = {"shape": rotating.shape, "serve": rotating.serve, "rewrite": rotating.rewrite, "refresh": rotating.refresh}


def work(step: str, order: dict[str, Any], check: bool) -> dict[str, Any]:
    with changing(check) as changes:
        return {**STEPS[step](order, changes), **changes.result()}


def main() -> None:
    module = AnsibleModule(
        {
            "step": {"type": "str", "required": True, "choices": list(STEPS)},
            "order": {"type": "dict", "required": True},
        },
        supports_check_mode=True,
    )
    entry.report(module, lambda: work(module.params["step"], module.params["order"], module.check_mode))


if __name__ == "__main__":
    main()
