#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: etcd_switch
short_description: Stop or start this host's etcd member (internal)
description:
  - Internal to this collection's playbooks. Its options may change in any release.
  - Starting and waiting are separate steps, since a member serves only once a quorum has started.
author: The keelson.k8s maintainers (!UNKNOWN)
options:
  step:
    description: What to do.
    type: str
    choices: [stop, start, await]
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
from ..module_utils.etcd import switching
from ..module_utils.host.changes import changing


def work(step: str, order: dict[str, Any], check: bool) -> dict[str, Any]:
    with changing(check) as changes:
        if step == "stop":
            switching.stop(changes)
        elif step == "start":
            switching.start(changes)
        elif not check:
            switching.await_started(order["timeout"], order["serves"])
    return changes.result()


def main() -> None:
    options = {
        "step": {"type": "str", "required": True, "choices": ["stop", "start", "await"]},
        "order": {"type": "dict", "required": True},
    }
    module = AnsibleModule(options, supports_check_mode=True)
    entry.report(module, lambda: work(module.params["step"], module.params["order"], module.check_mode))


if __name__ == "__main__":
    main()
