#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: restore_note
short_description: Note that a restore has begun, or clear it away (internal)
description:
  - Internal to the playbooks etcd_restore and cluster. Its options may change in any release.
  - Only the step C(finish) runs in check mode.
author: The keelson.k8s maintainers (!UNKNOWN)
options:
  step:
    description: Which one.
    type: str
    choices: [discard, begin, finish]
    required: true
  order:
    description: This host's share of the plan.
    type: dict
    default: {}
"""

EXAMPLES = r"""
# Only the roles and playbooks of this collection call it.
"""

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils import entry
from ..module_utils.backup import noting
from ..module_utils.host.changes import changing

# Apart from restore_step, as a host compiles all that a module imports at each call.
STEPS = {"discard": noting.discard, "begin": noting.begin, "finish": noting.finish}


def work(params: dict[str, Any], check: bool) -> dict[str, Any]:
    if check and params["step"] != "finish":
        return {"skipped": True}
    with changing(check) as changes:
        found = STEPS[params["step"]](params["order"], changes)
    return {**changes.result(), **found}


def main() -> None:
    module = AnsibleModule(
        {"step": {"type": "str", "required": True, "choices": list(STEPS)}, "order": {"type": "dict", "default": {}}},
        supports_check_mode=True,
    )
    entry.report(module, lambda: work(module.params, module.check_mode))


if __name__ == "__main__":
    main()
