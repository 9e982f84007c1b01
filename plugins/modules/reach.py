#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: reach
short_description: Try the way to other hosts and to the mirror (internal)
description:
  - Internal to this collection's roles. Its options may change in any release.
  - Returns a sentence for each that cannot be reached.
author: The keelson.k8s maintainers (!UNKNOWN)
options:
  targets:
    description: Host, address and port of each.
    type: list
    required: true
    elements: dict
  supplies:
    description: The downloads and packages that the host is going to need.
    type: dict
"""

EXAMPLES = r"""
# Only the roles and playbooks of this collection call it.
"""

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils import entry
from ..module_utils.host import reach


def work(params: dict[str, Any], check: bool) -> dict[str, Any]:
    remedy = "Mend the route or the firewall, or set ip to an address that other hosts reach."
    problems = [f"Cannot reach {target}. {remedy}" for target in reach.unreachable(params["targets"])]
    return {"problems": [*problems, *(reach.unobtainable(params["supplies"]) if params["supplies"] else ())]}


def main() -> None:
    options = {"targets": {"type": "list", "required": True, "elements": "dict"}, "supplies": {"type": "dict"}}
    module = AnsibleModule(options, supports_check_mode=True)
    entry.report(module, lambda: work(module.params, module.check_mode))


if __name__ == "__main__":
    main()
