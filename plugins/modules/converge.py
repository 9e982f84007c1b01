#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: converge
short_description: Make parts of a host so (internal)
description:
  - Internal to this collection's roles. Its options may change in any release.
  - Stages programs, writes files, and starts or restarts services behind their gates.
author: The keelson.k8s maintainers (!UNKNOWN)
options:
  order:
    description: This host's share of the plan.
    type: dict
    required: true
  cluster_keys:
    description: Sealed keys, which the host takes first.
    type: str
"""

EXAMPLES = r"""
# Only the roles and playbooks of this collection call it.
"""

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils import entry
from ..module_utils.host import converging
from ..module_utils.host.changes import changing
from ..module_utils.pki import keys


def work(params: dict[str, Any], check: bool) -> dict[str, Any]:
    with changing(check) as changes:
        if params["cluster_keys"] is not None:
            keys.accept(params["cluster_keys"], changes)
        converging.converge(converging.order_from(params["order"]), changes)
    return changes.result()


def main() -> None:
    options = {"order": {"type": "dict", "required": True}, "cluster_keys": {"type": "str", "no_log": False}}
    module = AnsibleModule(options, supports_check_mode=True)
    entry.report(module, lambda: work(module.params, module.check_mode))


if __name__ == "__main__":
    main()
