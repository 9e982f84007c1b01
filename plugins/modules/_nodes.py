#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: _nodes
short_description: (Internal) Register, approve and verify nodes, and publish the ingress at them
extends_documentation_fragment: keelson.k8s._step
"""

EXAMPLES = r"""
# Only this collection's playbooks and roles call it.
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils import entry
from ..module_utils.kube import enrolment, ingress

FUNCTIONS = (enrolment.register, enrolment.approve, enrolment.verify, ingress.publish)


def main() -> None:
    # These work through the API, and change no file.
    entry.carry_out(AnsibleModule(entry.STEP_OPTIONS, supports_check_mode=True), FUNCTIONS, exclusive=False)


if __name__ == "__main__":
    main()
