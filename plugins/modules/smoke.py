#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: smoke
short_description: Prove a cluster with short-lived pods (internal)
description:
  - Internal to this collection's playbooks. Its options may change in any release.
  - Runs as root on one control-plane host, and removes what it made. Returns a line for each check, and the names of
    those that failed.
author: The keelson.k8s maintainers (!UNKNOWN)
options:
  order:
    description: What to check.
    type: dict
    required: true
"""

EXAMPLES = r"""
# Only the roles and playbooks of this collection call it.
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils import entry
from ..module_utils.smoke import order, running


def main() -> None:
    module = AnsibleModule({"order": {"type": "dict", "required": True}}, supports_check_mode=True)
    entry.report(module, lambda: running.carry_out(order.Order(**module.params["order"]), module.check_mode))


if __name__ == "__main__":
    main()
