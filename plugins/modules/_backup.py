#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: _backup
short_description: (Internal) Back up etcd and the cluster's keys
extends_documentation_fragment: keelson.k8s._step
"""

EXAMPLES = r"""
# Only this collection's playbooks and roles call it.
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils import entry
from ..module_utils.backup import on_demand

FUNCTIONS = (on_demand.back_up, on_demand.try_store, on_demand.note_offsite)


def main() -> None:
    # A backup takes long, and has a lock of its own.
    entry.carry_out(AnsibleModule(entry.STEP_OPTIONS, supports_check_mode=True), FUNCTIONS, exclusive=False)


if __name__ == "__main__":
    main()
