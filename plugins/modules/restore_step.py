#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: restore_step
short_description: Take one step of a restore (internal)
description:
  - Internal to the playbooks etcd_restore and cluster. Its options may change in any release.
  - Only the steps C(look) and C(halt) run in check mode.
author: The keelson.k8s maintainers (!UNKNOWN)
options:
  step:
    description: Which one.
    type: str
    choices: [look, send, open, prepare, halt, adopt, join, tidy, stop_kubelet, settle]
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
from ..module_utils.backup import fetching, restoring
from ..module_utils.host.changes import changing

STEPS = {
    "look": fetching.look,
    "send": fetching.send,
    "open": fetching.open_source,
    "prepare": fetching.prepare,
    "halt": restoring.halt,
    "adopt": restoring.adopt,
    "join": restoring.join,
    "tidy": restoring.tidy,
    "stop_kubelet": restoring.stop_kubelet,
    "settle": restoring.settle,
}


def work(params: dict[str, Any], check: bool) -> dict[str, Any]:
    if check and params["step"] not in ("look", "halt"):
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
