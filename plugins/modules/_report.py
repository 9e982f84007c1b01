#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: _report
short_description: (Internal) End a run with what it changed, or with why it fails
description:
  - Not for your own plays. It may change in any release.
  - Runs on the controller.
author: The keelson.k8s maintainers (!UNKNOWN)
options:
  of:
    description: What to report.
    type: str
    choices: [run, restore, obstacles, drift]
    default: run
"""

EXAMPLES = r"""
# Only this collection's playbooks and roles call it.
"""
