#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: restore_carry
short_description: Bring a backup to the host that opens it (internal)
description:
  - Internal to the playbook etcd_restore. Its options may change in any release.
  - A backup from another host passes the controller sealed.
author: The keelson.k8s maintainers (!UNKNOWN)
options:
  step:
    description: Collect the backup from the host that holds it, or upload and open it.
    type: str
    choices: [collect, open]
    required: true
  order:
    description: This host's share of the plan.
    type: dict
    required: true
"""

EXAMPLES = r"""
# Only the roles and playbooks of this collection call it.
"""
