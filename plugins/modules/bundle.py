#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: bundle
short_description: Gather the programs, manifests and images that an inventory needs (internal)
description:
  - Internal to the playbook bundle. Runs on the controller.
author: The keelson.k8s maintainers (!UNKNOWN)
"""

EXAMPLES = r"""
# Only the roles and playbooks of this collection call it.
"""
