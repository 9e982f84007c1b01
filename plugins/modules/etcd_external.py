#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: etcd_external
short_description: Try an etcd that others run (internal)
description:
  - Internal to this collection's roles. Its options may change in any release.
  - Stops the run unless it takes the credentials, and holds this cluster's data or, for a new one, none.
author: The keelson.k8s maintainers (!UNKNOWN)
options:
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
from ..module_utils.etcd import external
from ..module_utils.host.changes import changing


def work(order: dict[str, Any], check: bool) -> dict[str, Any]:
    with changing(check) as changes:
        external.admit(external.Order(**order), changes)
    return changes.result()


def main() -> None:
    module = AnsibleModule({"order": {"type": "dict", "required": True}}, supports_check_mode=True)
    entry.report(module, lambda: work(module.params["order"], module.check_mode))


if __name__ == "__main__":
    main()
