#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: decide
short_description: Turn the inventory and the observations into a plan (internal)
description:
  - Internal to this collection's roles. Its options may change in any release.
  - Runs on the controller, and reports every problem at once.
author: The keelson.k8s maintainers (!UNKNOWN)
options:
  role:
    description: The role that is included alone, if any.
    type: str
"""

EXAMPLES = r"""
# Only the roles and playbooks of this collection call it.
"""
