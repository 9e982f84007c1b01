#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: _etcd
short_description: (Internal) Start, stop or join a member of etcd, or try an external one
extends_documentation_fragment: keelson.k8s._step
"""

EXAMPLES = r"""
# Only this collection's playbooks and roles call it.
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils import entry
from ..module_utils.etcd import external, member, switch

FUNCTIONS = (
    member.bootstrap,
    member.await_quorum,
    member.join,
    switch.stop,
    switch.start,
    switch.await_started,
    external.admit,
)


def main() -> None:
    entry.carry_out(AnsibleModule(entry.STEP_OPTIONS, supports_check_mode=True), FUNCTIONS)


if __name__ == "__main__":
    main()
