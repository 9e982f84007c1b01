#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: etcd_defrag
short_description: Compact and defragment etcd (internal)
description:
  - Internal to this collection's playbooks. Its options may change in any release.
  - Takes one member at a time, the leader last, and clears the space alarm.
author: The keelson.k8s maintainers (!UNKNOWN)
options:
  order:
    description: This host's share of the plan.
    type: dict
    required: true
"""

EXAMPLES = r"""
# Only the roles and playbooks of this collection call it.
"""

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils import entry
from ..module_utils.etcd import defrag
from ..module_utils.etcd.ctl import as_root


def work(order: dict[str, Any], check: bool) -> dict[str, Any]:
    ctl = as_root(order["etcdctl"], order["endpoints"])
    result = defrag.defragment(ctl, check, order["only"])
    cautions = [f"The etcd member {name} does not answer, and was left out." for name in result["skipped"]]
    return {**result, "lines": defrag.lines(result, check), "cautions": cautions}


def main() -> None:
    module = AnsibleModule({"order": {"type": "dict", "required": True}}, supports_check_mode=True)
    entry.report(module, lambda: work(module.params["order"], module.check_mode))


if __name__ == "__main__":
    main()
