#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: cluster_keys
short_description: Make, offer or accept the cluster's keys (internal)
description:
  - Internal to this collection's roles. Its options may change in any release.
  - Keys travel sealed for the host that receives them.
author: The keelson.k8s maintainers (!UNKNOWN)
options:
  offer:
    description: What to make, and for whom to seal what.
    type: dict
  accept:
    description: What another host has sealed for this one.
    type: str
"""

EXAMPLES = r"""
# Only the roles and playbooks of this collection call it.
"""

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils import entry
from ..module_utils.host.changes import changing
from ..module_utils.pki import keys


def work(params: dict[str, Any], check: bool) -> dict[str, Any]:
    offer = params["offer"]
    with changing(check) as changes:
        if not offer:
            keys.accept(params["accept"], changes)
            return changes.result()
        if offer["make"]:
            keys.make_missing(keys.Recipe(**offer["recipe"]), changes)
        sealed = dict.fromkeys(offer["receivers"], "") if check else keys.offer(offer["receivers"])
    return {**changes.result(), "sealed": sealed}


def main() -> None:
    module = AnsibleModule({"offer": {"type": "dict"}, "accept": {"type": "str"}}, supports_check_mode=True)
    entry.report(module, lambda: work(module.params, module.check_mode))


if __name__ == "__main__":
    main()
