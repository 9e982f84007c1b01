#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: turn
short_description: Take a host out of service, or back (internal)
description:
  - Internal to this collection's roles. Its options may change in any release.
  - Waits until the cluster can spare the host, stops its servers if it is to reboot, or waits until it is healthy.
author: The keelson.k8s maintainers (!UNKNOWN)
options:
  step:
    description: Which of these; V(end) notes that the turn is over. V(withdraw) reports a change only for a reboot.
    type: str
    choices: [begin, withdraw, come_back, end]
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
from ..module_utils.host import turn
from ..module_utils.host.changes import changing

STEPS = {"begin": turn.begin, "withdraw": turn.withdraw, "come_back": turn.come_back, "end": turn.end}


def work(params: dict[str, Any], check: bool) -> dict[str, Any]:
    with changing(check) as changes:
        STEPS[params["step"]](turn.order_from(params["order"]), changes)
    return changes.result()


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
