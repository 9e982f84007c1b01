#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: cluster_record
short_description: Record which cluster a host belongs to (internal)
description:
  - Internal to this collection's roles. Its options may change in any release.
  - Refuses a host that has joined another.
author: The keelson.k8s maintainers (!UNKNOWN)
options:
  record:
    description: The cluster's record.
    type: dict
    required: true
"""

EXAMPLES = r"""
# Only the roles and playbooks of this collection call it.
"""

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils import entry
from ..module_utils.host import belonging
from ..module_utils.host.changes import changing
from ..module_utils.record import ClusterRecord


def work(params: dict[str, Any], check: bool) -> dict[str, Any]:
    with changing(check) as changes:
        belonging.claim(ClusterRecord(**params["record"]), changes)
    return changes.result()


def main() -> None:
    module = AnsibleModule({"record": {"type": "dict", "required": True}}, supports_check_mode=True)
    entry.report(module, lambda: work(module.params, module.check_mode))


if __name__ == "__main__":
    main()
