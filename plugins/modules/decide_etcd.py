#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: decide_etcd
short_description: Plan a backup, stop, start or defragmentation of etcd (internal)
description:
  - Internal to this collection's playbooks. Its options may change in any release.
  - Runs on the controller, and reports every problem at once.
author: The keelson.k8s maintainers (!UNKNOWN)
options:
  operation:
    description: What to plan.
    type: str
    choices: [backup, stop, start, defrag]
    required: true
"""

EXAMPLES = r"""
# Only the roles and playbooks of this collection call it.
"""
