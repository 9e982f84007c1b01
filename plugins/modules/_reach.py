#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: _reach
short_description: (Internal) Try the way to other hosts and to the mirror
extends_documentation_fragment: keelson.k8s._step
"""

EXAMPLES = r"""
# Only this collection's playbooks and roles call it.
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils import entry
from ..module_utils.host import reach

FUNCTIONS = (reach.find_obstacles,)


def main() -> None:
    # It only reads.
    entry.carry_out(AnsibleModule(entry.STEP_OPTIONS, supports_check_mode=True), FUNCTIONS, exclusive=False)


if __name__ == "__main__":
    main()
