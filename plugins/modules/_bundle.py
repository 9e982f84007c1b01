#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: _bundle
short_description: (Internal) Gather the binaries, manifests and images that an inventory needs
description:
  - Not for your own plays. It may change in any release.
  - Runs on the controller.
author: The keelson.k8s maintainers (!UNKNOWN)
"""

EXAMPLES = r"""
# Only this collection's playbooks and roles call it.
"""
