#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: restore_plan
short_description: Decide the next stage of a restore (internal)
description:
  - Internal to the playbook etcd_restore. Its options may change in any release.
  - Runs on the controller. Each stage needs what the hosts found in the one before.
author: The keelson.k8s maintainers (!UNKNOWN)
options:
  stage:
    description: Where to look for backups, which one to open, or how to restore it.
    type: str
    choices: [look, open, restore]
    required: true
"""

EXAMPLES = r"""
# Only the roles and playbooks of this collection call it.
"""
