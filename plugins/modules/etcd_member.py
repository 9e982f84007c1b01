#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: etcd_member
short_description: Start a member of etcd for the first time (internal)
description:
  - Internal to this collection's roles. Its options may change in any release.
  - As a founder, or as a learner that is promoted once it has caught up.
author: The keelson.k8s maintainers (!UNKNOWN)
options:
  step:
    description: A founder awaits the quorum once all have started.
    type: str
    choices: [found, await, join]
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
from ..module_utils.etcd import member
from ..module_utils.host.changes import changing


def work(params: dict[str, Any], check: bool) -> dict[str, Any]:
    order = member.order_from(params["order"])
    with changing(check) as changes:
        {"found": member.found, "await": member.await_quorum, "join": member.join}[params["step"]](order, changes)
    return changes.result()


def main() -> None:
    module = AnsibleModule(
        {
            "step": {"type": "str", "required": True, "choices": ["found", "await", "join"]},
            "order": {"type": "dict", "required": True},
        },
        supports_check_mode=True,
    )
    entry.report(module, lambda: work(module.params, module.check_mode))


if __name__ == "__main__":
    main()
