#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: _upgrade
short_description: (Internal) Begin or end a minor upgrade through the API
extends_documentation_fragment: keelson.k8s._step
"""

EXAMPLES = r"""
# Only this collection's playbooks and roles call it.
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils import entry
from ..module_utils.kube import upgrade

FUNCTIONS = (upgrade.notice, upgrade.migrate)


def main() -> None:
    # These work through the API, and change no file.
    entry.carry_out(AnsibleModule(entry.STEP_OPTIONS, supports_check_mode=True), FUNCTIONS, exclusive=False)


if __name__ == "__main__":
    main()
