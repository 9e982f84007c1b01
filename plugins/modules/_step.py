#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: _step
short_description: (Internal) Carry out a host's share of one step
description:
  - Not for your own plays. It may change in any release.
  - Skips a host that the plan does not give the step.
author: The keelson.k8s maintainers (!UNKNOWN)
options:
  name:
    description: As C(plugin_utils/phases/steps.py) declares it.
    type: str
    required: true
"""

EXAMPLES = r"""
# Only this collection's playbooks and roles call it.
"""
