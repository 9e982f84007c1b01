#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: preview
short_description: Tell what a run would change, or has changed (internal)
description:
  - Internal to this collection's roles. Its options may change in any release.
  - Runs on the controller.
author: The keelson.k8s maintainers (!UNKNOWN)
options:
  hosts:
    description: By host, what the plan does to it.
    type: dict
    required: true
  results:
    description: Of the tasks that go through the API.
    type: list
    elements: dict
    required: true
"""

EXAMPLES = r"""
# Only the roles and playbooks of this collection call it.
"""
