#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: decide_rotation
short_description: Plan one round of a rotation (internal)
description:
  - Internal to this collection's playbooks. Its options may change in any release.
  - Runs on the controller, and reports every problem at once.
author: The keelson.k8s maintainers (!UNKNOWN)
options:
  rotating:
    description: Which playbook asks.
    type: str
    choices: [ca, encryption_key]
    required: true
  first:
    description: Whether this is its first round, which alone may begin a rotation.
    type: bool
    required: true
"""

EXAMPLES = r"""
# Only the roles and playbooks of this collection call it.
"""
