#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: _rotate
short_description: (Internal) Move from an old key to a new one
extends_documentation_fragment: keelson.k8s._step
"""

EXAMPLES = r"""
# Only this collection's playbooks and roles call it.
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils import entry
from ..module_utils.pki import rotation

FUNCTIONS = (rotation.shape, rotation.serve, rotation.rewrite, rotation.encrypt, rotation.refresh)


def main() -> None:
    entry.carry_out(AnsibleModule(entry.STEP_OPTIONS, supports_check_mode=True), FUNCTIONS)


if __name__ == "__main__":
    main()
