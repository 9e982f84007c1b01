#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: conclude
short_description: Print a summary, or stop with what hosts have found (internal)
description:
  - Internal to this collection's roles. Its options may change in any release.
  - Runs on the controller.
author: The keelson.k8s maintainers (!UNKNOWN)
options:
  lines:
    description: What to print.
    type: list
    elements: str
  findings:
    description: By host, a result that may hold problems.
    type: dict
"""

EXAMPLES = r"""
# Only the roles and playbooks of this collection call it.
"""
