#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: render
short_description: Write the hosts' configuration and the manifests to a directory (internal)
description:
  - Internal to this collection's playbooks. Runs on the controller.
author: The keelson.k8s maintainers
"""
