#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: decide_kubeconfig
short_description: Plan the writing of a kubeconfig (internal)
description:
  - Internal to this collection's playbooks. Its options may change in any release.
  - Runs on the controller, and reports every problem at once.
author: The keelson.k8s maintainers (!UNKNOWN)
"""

EXAMPLES = r"""
# Only the roles and playbooks of this collection call it.
"""
