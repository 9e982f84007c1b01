#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: observe
short_description: Read a host (internal)
description:
  - Internal to this collection's roles. Its options may change in any release.
  - Reports the system, its addresses, what is installed and what runs.
author: The keelson.k8s maintainers
options:
  etcd_data_dir:
    description: Where etcd's data would lie.
    type: str
    required: true
"""

from dataclasses import asdict
from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils import entry
from ..module_utils.host import observing


def work(params: dict[str, Any], check: bool) -> dict[str, Any]:
    return {"observation": asdict(observing.observe(params["etcd_data_dir"], check))}


def main() -> None:
    module = AnsibleModule({"etcd_data_dir": {"type": "str", "required": True}}, supports_check_mode=True)
    entry.report(module, lambda: work(module.params, module.check_mode))


if __name__ == "__main__":
    main()
