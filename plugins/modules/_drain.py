#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: _drain
short_description: (Internal) Empty nodes, or open one again
extends_documentation_fragment: keelson.k8s._step
"""

EXAMPLES = r"""
# Only this collection's playbooks and roles call it.
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils import entry
from ..module_utils.kube import drains

FUNCTIONS = (drains.empty_nodes, drains.open_node)


def main() -> None:
    # The nodes of a batch are drained side by side, through one host.
    entry.carry_out(AnsibleModule(entry.STEP_OPTIONS, supports_check_mode=True), FUNCTIONS, exclusive=False)


if __name__ == "__main__":
    main()
