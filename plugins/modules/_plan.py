#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: _plan
short_description: (Internal) Turn the inventory and the observations into a plan
description:
  - Not for your own plays. It may change in any release.
  - Runs on the controller, and reports every problem at once.
author: The keelson.k8s maintainers (!UNKNOWN)
options:
  operation:
    description: What to plan.
    type: str
    required: true
"""

EXAMPLES = r"""
# Only this collection's playbooks and roles call it.
"""
