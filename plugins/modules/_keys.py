#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: _keys
short_description: (Internal) Record a host's cluster, and hand over its keys
extends_documentation_fragment: keelson.k8s._step
"""

EXAMPLES = r"""
# Only this collection's playbooks and roles call it.
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils import entry, record
from ..module_utils.pki import keys

FUNCTIONS = (record.claim, keys.hand_over, keys.take)


def main() -> None:
    entry.carry_out(AnsibleModule(entry.STEP_OPTIONS, supports_check_mode=True), FUNCTIONS)


if __name__ == "__main__":
    main()
