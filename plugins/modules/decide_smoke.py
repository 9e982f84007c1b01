#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: decide_smoke
short_description: Plan the smoke test (internal)
description:
  - Internal to this collection's playbooks. Runs on the controller.
author: The keelson.k8s maintainers (!UNKNOWN)
"""

EXAMPLES = r"""
# Only the roles and playbooks of this collection call it.
"""
