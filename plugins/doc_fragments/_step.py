# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
description:
  - Not for your own plays. It carries out steps that a playbook has planned, and may change in any release.
author: The keelson.k8s maintainers (!UNKNOWN)
options:
  function:
    description: Which of its functions the step calls.
    type: str
    required: true
  order:
    description: This host's share of the plan.
    type: dict
    required: true
  progress_file:
    description: Where a long wait keeps what it sees, for the controller to read.
    type: str
    default: ""
"""
