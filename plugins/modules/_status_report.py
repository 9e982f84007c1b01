#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: _status_report
short_description: (Internal) Gather a host's units and journals, or write the archive of all
description:
  - Not for your own plays. It may change in any release.
  - Changes nothing on a host.
author: The keelson.k8s maintainers (!UNKNOWN)
options:
  plan:
    description: Decide what the hosts are to try, on the controller.
    type: bool
    default: false
  write:
    description: Write the archive, on the controller.
    type: bool
    default: false
"""

EXAMPLES = r"""
# Only this collection's playbooks and roles call it.
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils import entry
from ..module_utils.status import evidence


def main() -> None:
    module = AnsibleModule(
        {name: {"type": "bool", "default": False} for name in ("plan", "write")}, supports_check_mode=True
    )
    entry.report(module, lambda: {"texts": evidence.gather()})


if __name__ == "__main__":
    main()
