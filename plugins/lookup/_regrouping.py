# SPDX-License-Identifier: Apache-2.0
# ruff: noqa: E402

from __future__ import annotations

DOCUMENTATION = r"""
name: _regrouping
short_description: (Internal) Say what a Kubespray inventory leaves to be worked out
description:
  - Internal to this collection's playbooks. Its options may change in any release.
  - Returns the hosts that have to join groups, or to be reached through the host V(bastion).
author: The keelson.k8s maintainers (!UNKNOWN)
"""

from pathlib import Path
from typing import Any

from ansible import context
from ansible.plugins.lookup import LookupBase
from ansible.utils.display import Display

from ..plugin_utils.cluster import regrouping
from ..plugin_utils.problems import Problems


class LookupModule(LookupBase):
    def run(self, terms: list[str], variables: Any = None, **kwargs: Any) -> list[dict[str, Any]]:
        sources = [Path(source) for source in variables["ansible_inventory_sources"]]
        homes = [Path(variables["playbook_dir"]), *(each if each.is_dir() else each.parent for each in sources)]
        problems = Problems()
        key = context.CLIARGS.get(regrouping.KEY) or ""
        found = regrouping.additions(variables["groups"], variables["hostvars"], homes, problems, key)
        for sentence in problems.warnings:
            Display().warning(sentence)
        return found
