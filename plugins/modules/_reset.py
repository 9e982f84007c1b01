#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: _reset
short_description: (Internal) Take a host out of its cluster, or an add-on's rules off a host
extends_documentation_fragment: keelson.k8s._step
"""

EXAMPLES = r"""
# Only this collection's playbooks and roles call it.
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils import entry
from ..module_utils.reset import network, removal

FUNCTIONS = (removal.withdraw, removal.forget, removal.clean, network.clear_policies)


def main() -> None:
    entry.carry_out(AnsibleModule(entry.STEP_OPTIONS, supports_check_mode=True), FUNCTIONS)


if __name__ == "__main__":
    main()
