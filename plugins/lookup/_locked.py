# SPDX-License-Identifier: Apache-2.0
# ruff: noqa: E402

from __future__ import annotations

DOCUMENTATION = r"""
name: _locked
short_description: (Internal) Name the servers that this run has locked
description:
  - Internal to this collection's playbooks. Its options may change in any release.
author: The keelson.k8s maintainers (!UNKNOWN)
options:
  _terms:
    description: V(due) for only those whose lock is due for renewal.
    type: list
    elements: str
"""

from typing import Any

from ansible.plugins.lookup import LookupBase

from ..plugin_utils import lock


class LookupModule(LookupBase):
    def run(self, terms: list[str], variables: Any = None, **kwargs: Any) -> list[str]:
        return lock.held("due" in terms)
