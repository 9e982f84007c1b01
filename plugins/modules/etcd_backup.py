#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: etcd_backup
short_description: Back up etcd and the cluster's keys into the store (internal)
description:
  - Internal to this collection's playbooks. Its options may change in any release.
  - To save a bare snapshot of any etcd, use M(keelson.k8s.etcd_snapshot).
author: The keelson.k8s maintainers (!UNKNOWN)
options:
  order:
    description: This host's share of the plan.
    type: dict
    required: true
  outbox:
    description: A directory that gets a copy for the controller to fetch. The action sets it.
    type: str
    default: ""
"""

EXAMPLES = r"""
# Only the roles and playbooks of this collection call it.
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils import entry
from ..module_utils.backup import ordered


def main() -> None:
    options = {"order": {"type": "dict", "required": True}, "outbox": {"type": "str", "default": ""}}
    module = AnsibleModule(options, supports_check_mode=True)
    entry.report(module, lambda: ordered.back_up(module.params["order"], module.params["outbox"], module.check_mode))


if __name__ == "__main__":
    main()
