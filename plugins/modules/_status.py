#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: _status
short_description: (Internal) Read a host for the status report, or show that report
description:
  - Not for your own plays. It may change in any release.
  - Changes nothing, and waits for no other run.
author: The keelson.k8s maintainers (!UNKNOWN)
options:
  report:
    description: Evaluate and show, on the controller, what the hosts have read.
    type: bool
    default: false
"""

EXAMPLES = r"""
# Only this collection's playbooks and roles call it.
"""

from dataclasses import asdict

from ansible.module_utils.basic import AnsibleModule

from ..module_utils import entry
from ..module_utils.status import reading


def main() -> None:
    module = AnsibleModule({"report": {"type": "bool", "default": False}}, supports_check_mode=True)
    entry.report(module, lambda: {"reading": asdict(reading.read())})


if __name__ == "__main__":
    main()
