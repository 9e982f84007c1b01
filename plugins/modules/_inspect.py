#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: _inspect
short_description: (Internal) Read a host that another installer has set up
extends_documentation_fragment: keelson.k8s._step
"""

EXAMPLES = r"""
# Only this collection's playbooks and roles call it.
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils import entry
from ..module_utils.adoption import inspection

FUNCTIONS = (inspection.inspect,)


def main() -> None:
    entry.carry_out(AnsibleModule(entry.STEP_OPTIONS, supports_check_mode=True), FUNCTIONS, exclusive=False)


if __name__ == "__main__":
    main()
