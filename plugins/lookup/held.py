# SPDX-License-Identifier: Apache-2.0
# ruff: noqa: E402

from __future__ import annotations

DOCUMENTATION = r"""
name: held
short_description: Name the servers that this run holds (internal)
description:
  - Internal to this collection's roles. Its options may change in any release.
  - The hosts of a batch share the servers out, so that each is named once.
author: The keelson.k8s maintainers (!UNKNOWN)
options:
  _terms:
    description: V(due) for only those whose hold is due for renewal.
    type: list
    elements: str
"""

from typing import Any

from ansible.plugins.lookup import LookupBase

from ..plugin_utils import this_run


class LookupModule(LookupBase):
    def run(self, terms: list[str], variables: Any = None, **kwargs: Any) -> list[str]:
        return this_run.share(variables["inventory_hostname"], list(variables["ansible_play_batch"]), "due" in terms)
