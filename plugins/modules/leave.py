#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: leave
short_description: Take a host out of its cluster (internal)
description:
  - Internal to this collection's playbooks. Its options may change in any release.
  - Stops a host's servers, has etcd and the API forget it, or removes from it all that was installed.
author: The keelson.k8s maintainers (!UNKNOWN)
options:
  step:
    description: Which of the three.
    type: str
    choices: [withdraw, forget, clean]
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
from ..module_utils.leaving import steps

STEPS = {"withdraw": steps.withdraw, "forget": steps.forget, "clean": steps.clean}


def work(params: dict[str, Any], check: bool) -> dict[str, Any]:
    with changing(check) as changes:
        lines = STEPS[params["step"]](params["order"], changes)
    return {**changes.result(), "lines": lines}


def main() -> None:
    module = AnsibleModule(
        {
            "step": {"type": "str", "required": True, "choices": list(STEPS)},
            "order": {"type": "dict", "required": True},
        },
        supports_check_mode=True,
    )
    entry.report(module, lambda: work(module.params, module.check_mode))


if __name__ == "__main__":
    main()
